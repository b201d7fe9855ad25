#pragma once

#include <cstdint>

namespace softwarp::ir {

// State spaces, and how their addresses map into the one generic address space.

/// Constant variables live in global memory, and a device function's parameters in local memory.
enum class Space : uint8_t { Generic, Global, Shared, Local, Param };

/// Generic addresses. A global address is a host address. Each other space has a 4 GiB window
/// above the 47 bits that Linux hands out, so that no host pointer is ever mistaken for one.
inline constexpr uint64_t kSharedWindow = 0x8001'0000'0000;
inline constexpr uint64_t kLocalWindow = 0x8002'0000'0000;
inline constexpr uint64_t kParamWindow = 0x8003'0000'0000;
inline constexpr uint64_t kFunctionWindow = 0x8004'0000'0000;

constexpr bool is_windowed(Space space) { return space >= Space::Shared; }

constexpr uint64_t window_of(Space space) {
  switch (space) {
    case Space::Shared: return kSharedWindow;
    case Space::Local: return kLocalWindow;
    case Space::Param: return kParamWindow;
    default: return 0;
  }
}

constexpr Space space_of(uint64_t generic_address) {
  switch (generic_address >> 32 << 32) {
    case kSharedWindow: return Space::Shared;
    case kLocalWindow: return Space::Local;
    case kParamWindow: return Space::Param;
    default: return Space::Global;
  }
}

/// A shared::cluster address has the block's rank in the cluster in the bits from this one up, and
/// the offset into that block's shared memory below. A card uses the same bits, and CUTLASS relies
/// on it: it clears bit 24 to address the first block of a pair.
inline constexpr uint32_t kRankShift = 24;
/// The same offset in the shared memory of the block with this rank.
constexpr uint32_t in_block(uint32_t address, uint32_t rank) {
  return address % (1U << kRankShift) | rank << kRankShift;
}

/// Constants in this range may be addresses of variables, which change from run to run.
inline constexpr uint64_t kLowestHostAddress = uint64_t{1} << 40;
constexpr bool may_be_host_address(uint64_t bits) {
  return bits >= kLowestHostAddress && bits < uint64_t{1} << 47;
}

/// Shared memory starts with the part that the driver reserves; cooperative groups use it.
inline constexpr uint32_t kReservedSharedBytes = 1024;
/// Cooperative groups keep barriers in the first bytes of that part, and expect them to be zero.
inline constexpr uint32_t kZeroedSharedBytes = 64;

}  // namespace softwarp::ir
