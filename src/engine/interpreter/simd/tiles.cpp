#ifdef __x86_64__
#include <immintrin.h>
#endif

#include <array>
#include <bit>
#include <cstring>

#include "engine/interpreter/memory.h"
#include "engine/interpreter/simd/lanes.h"
#include "ir/matrix.h"

// LoadTiles and StoreTiles, which are ldmatrix and stmatrix.

namespace softwarp::engine::interpreter::SOFTWARP_SIMD_LEVEL {
namespace {

using ir::kTileRowBytes;
using ir::kTileRows;

#ifdef __AVX512F__
// In whole vectors, since narrower stores would stall the wide loads that follow.
struct Tile {
  __m512i top;
  __m512i bottom;
};

Tile gather(const uintptr_t* rows) {
  const auto four = [](const uintptr_t* from) {
    const auto row = [&](size_t i) { return _mm_load_si128(std::bit_cast<__m128i*>(from[i])); };
    const __m512i two = _mm512_inserti32x4(_mm512_zextsi128_si512(row(0)), row(1), 1);
    return _mm512_inserti32x4(_mm512_inserti32x4(two, row(2), 2), row(3), 3);
  };
  return {four(rows), four(rows + 4)};
}

Tile transposed(Tile tile) {
  alignas(64) static constexpr auto kSources = [] {
    std::array<uint16_t, kTileRows * kTileRows> sources{};
    for (size_t i = 0; i < sources.size(); ++i) sources[i] = i % 8 * 8 + i / 8;
    return sources;
  }();
  const auto half = [&](size_t first) {
    return _mm512_permutex2var_epi16(tile.top, _mm512_load_si512(&kSources[first]), tile.bottom);
  };
  return {half(0), half(kSources.size() / 2)};
}

void put(const Tile& tile, std::byte* target) {
  _mm512_storeu_si512(target, tile.top);
  _mm512_storeu_si512(target + sizeof(tile.top), tile.bottom);
}
#else
using Row = uint16_t __attribute__((vector_size(kTileRowBytes)));
using Tile = std::array<Row, kTileRows>;

Tile gather(const uintptr_t* rows) {
  Tile tile{};
  for (size_t r = 0; r < kTileRows; ++r) {
    std::memcpy(&tile[r], std::bit_cast<void*>(rows[r]), sizeof(Row));
  }
  return tile;
}

Tile transposed(Tile rows) {
  for (int shuffle = 0; shuffle < 3; ++shuffle) {
    const Tile old = rows;
    for (size_t i = 0; i < kTileRows / 2; ++i) {
      rows[2 * i] = __builtin_shufflevector(old[i], old[i + 4], 0, 8, 1, 9, 2, 10, 3, 11);
      rows[2 * i + 1] = __builtin_shufflevector(old[i], old[i + 4], 4, 12, 5, 13, 6, 14, 7, 15);
    }
  }
  return rows;
}

void put(const Tile& tile, std::byte* target) {
#ifdef __AVX2__
  for (size_t r = 0; r < kTileRows; r += 2) {
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(target + r * kTileRowBytes),
                        _mm256_set_m128i(__m128i(tile[r + 1]), __m128i(tile[r])));
  }
#else
  std::memcpy(target, &tile, sizeof(tile));
#endif
}
#endif

/// Translates the row addresses in the first `Count` lanes to host pointers.
template <class Address, size_t Count>
void locate(const Step* step, const Warp& warp, Access access, Lanes<uintptr_t>& rows) {
  warp.require_all_lanes(step);
  const Address* addresses = warp.at<Address>(step->operands[0]);
  const auto offset = static_cast<Address>(step->immediate);
  const Window window = window_for(step, warp, step->space, Address(addresses[0] + offset), access);
  const auto begin = static_cast<Address>(window.begin - offset);
  const auto last = static_cast<Address>(window.size - kTileRowBytes);
  Address invalid = window.size < kTileRowBytes || window.space == ir::Space::Local ? 1 : 0;
  SOFTWARP_INDEPENDENT_LANES
  for (size_t lane = 0; lane < Count; ++lane) {
    const Address distance = addresses[lane] - begin;
    invalid |= (addresses[lane] + offset) % kTileRowBytes | (distance > last ? Address{1} : 0);
    rows[lane] = reinterpret_cast<uintptr_t>(window.host) + distance;
  }
  for (uint32_t lane = 0; invalid != 0 && lane < Count; ++lane) {
    rows[lane] = reinterpret_cast<uintptr_t>(locate_tile_row(step, warp, lane, access));
  }
}

template <class Address, size_t Count, bool Transposes>
[[gnu::flatten]] const Step* load(const Step* step, Warp& warp) {
  alignas(64) Lanes<uintptr_t> rows;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  locate<Address, Count * kTileRows>(step, warp, Access::Read, rows);
  for (size_t i = 0; i < Count; ++i) {
    const Tile tile = gather(&rows[i * kTileRows]);
    put(Transposes ? transposed(tile) : tile, warp.at<std::byte>(step->results[i]));
  }
  return step + 1;
}

template <class Address, size_t Count, bool Transposes>
[[gnu::flatten]] const Step* store(const Step* step, Warp& warp) {
  alignas(64) Lanes<uintptr_t> rows;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  locate<Address, Count * kTileRows>(step, warp, Access::Write, rows);
  for (size_t i = 0; i < Count; ++i) {
    Tile tile{};
    std::memcpy(&tile, warp.at<void>(step->operands[1 + i]), sizeof(tile));
    if (Transposes) tile = transposed(tile);
    for (size_t r = 0; r < kTileRows; ++r) {
      std::memcpy(std::bit_cast<void*>(rows[i * kTileRows + r]),
                  reinterpret_cast<const std::byte*>(&tile) + r * kTileRowBytes, kTileRowBytes);
    }
  }
  ++warp.block.changes;
  return step + 1;
}

template <class Address, bool Transposes>
Handler by_count(const ir::Instruction& instruction) {
  const bool loads = instruction.op == ir::Op::LoadTiles;
  switch (loads ? instruction.results.size() : instruction.operands.size() - 1) {
    case 1: return loads ? &load<Address, 1, Transposes> : &store<Address, 1, Transposes>;
    case 2: return loads ? &load<Address, 2, Transposes> : &store<Address, 2, Transposes>;
    default: return loads ? &load<Address, 4, Transposes> : &store<Address, 4, Transposes>;
  }
}

template <class Address>
Handler by_order(const ir::Instruction& instruction) {
  return instruction.element_bytes == ir::kTransposed ? by_count<Address, true>(instruction)
                                                      : by_count<Address, false>(instruction);
}

}  // namespace

[[gnu::flatten]] Handler tiles_handler(const ir::Instruction& instruction) {
  return ir::is_windowed(instruction.space) ? by_order<uint32_t>(instruction)
                                            : by_order<uint64_t>(instruction);
}

}  // namespace softwarp::engine::interpreter::SOFTWARP_SIMD_LEVEL
