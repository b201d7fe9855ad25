#include <array>
#include <cstring>

#include "engine/interpreter/async_work.h"
#include "engine/interpreter/bulk_copy.h"
#include "engine/interpreter/handlers.h"
#include "engine/interpreter/tensor_box.h"
#include "numerics/half.h"
#include "support/device_address.h"

// PTX ISA, "cp.async.bulk.tensor", "Swizzling Modes" and "Sub-byte Types". Rows that are wholly
// inside the tensor move straight between the two memories; the others go through a buffer.

namespace softwarp::engine::interpreter {
namespace {

using ir::Op;
using ir::TensorMap;
using Rows = TensorBox::Rows;
using RowBuffer = std::array<std::byte, size_t{TensorMap::kMaxBox} * 8>;

/// A line of shared memory has a word in each bank. A box starts at one.
constexpr uint32_t kSharedLine = 128;
constexpr uint32_t kCacheLine = 64;
/// The CPU's own prefetchers lose track of short rows that are a page or more apart.
constexpr uint32_t kRowsAhead = 8;

/// A box's place in shared memory.
class SharedBox {
 public:
  SharedBox(const Issuer& issuer, const TensorBox& box, uint32_t address)
      : row_bytes_(box.map().row_bytes()),
        pitch_(box.shared_pitch()),
        address_(address),
        swizzle_mask_(box.map().swizzle_bytes() - kChunkBytes),
        atom_bytes_(box.map().atom == TensorMap::Atom::Bytes16   ? 16
                    : box.map().atom == TensorMap::Atom::Bytes32 ? 32
                                                                 : 64),
        host_(issuer.translate_shared(address, box.rows() * pitch_, kSharedLine)) {}

  /// Copies rows that are `pitch` bytes apart to the box's rows from `first` on.
  void write(uint32_t first, uint32_t count, const std::byte* rows, uint64_t pitch) const {
    for_each_chunk(first, count, rows, pitch, [](std::byte* shared, const std::byte* chunk) {
      std::memcpy(shared, chunk, kChunkBytes);
    });
  }
  void read(uint32_t first, uint32_t count, std::byte* rows, uint64_t pitch) const {
    for_each_chunk(first, count, rows, pitch, [](const std::byte* shared, std::byte* chunk) {
      std::memcpy(chunk, shared, kChunkBytes);
    });
  }

 private:
  template <class Byte, class Move>
  void for_each_chunk(uint32_t first, uint32_t count, Byte* rows, uint64_t pitch, Move move) const {
    // `self` is a copy, which the compiler knows that no move overwrites.
    const auto for_width = [=, self = *this](auto width) {
      const uint32_t bytes = width;
      for (uint32_t i = 0; i < count; ++i) {
        Byte* row = rows + i * pitch;
        if (i + kRowsAhead < count) {
          for (uint32_t at = 0; at < bytes; at += kCacheLine) {
            __builtin_prefetch(row + kRowsAhead * pitch + at);
            __builtin_prefetch(self.host_ + size_t{first + i + kRowsAhead} * self.pitch_ + at);
          }
        }
        // The swizzle is a function of the shared-memory address, not of the position in the box.
        const uint32_t offset = (first + i) * self.pitch_;
        const uint32_t line = (self.address_ + offset) / kSharedLine;
        const size_t swizzle = line * self.atom_bytes_ & self.swizzle_mask_;
        std::byte* shared = self.host_ + offset;
#pragma GCC unroll 8
        for (size_t at = 0; at < bytes; at += kChunkBytes) move(shared + (at ^ swizzle), row + at);
      }
    };
    switch (row_bytes_) {
      case 128: return for_width(std::integral_constant<uint32_t, 128>());
      case 64: return for_width(std::integral_constant<uint32_t, 64>());
      default: return for_width(row_bytes_);
    }
  }

  uint32_t row_bytes_;
  uint32_t pitch_;
  uint32_t address_;
  uint32_t swizzle_mask_;
  uint32_t atom_bytes_;
  std::byte* host_;
};

/// Calls `visit(rows, host pointer)` for all of `rows` at once if one allocation holds them.
/// Otherwise it goes row by row, so that a fault or the checker names the row.
template <class Visit>
void in_global_memory(const Issuer& issuer, const TensorBox& box, const Rows& rows, Access access,
                      Visit visit) {
  const uint32_t size = box.columns().size;
  const uint64_t pitch = box.pitch();
  // A pitch that is larger than any memory could make the extent wrap around.
  if (!issuer.warp->block.observer && pitch < uint64_t{1} << 48) {
    const Window window =
        window_for(issuer.step, *issuer.warp, ir::Space::Generic, rows.address, access);
    if (window.space == ir::Space::Global &&
        window.holds(rows.address, (rows.count - 1) * pitch + size)) {
      return visit(rows, window.host + (rows.address - window.begin));
    }
  }
  for (uint32_t i = 0; i < rows.count; ++i) {
    const uint64_t address = rows.address + i * pitch;
    visit(Rows{rows.first + i, 1, true, address}, issuer.translate(address, size, 1, access));
  }
}

/// Fills a row with the value that out-of-bounds elements read as.
void fill(const TensorMap& map, RowBuffer& row) {
  const uint16_t pattern = map.fills_with_nan != 0 ? ir::kOutOfBoundsNan : 0;
  for (uint32_t at = 0; at < map.row_bytes(); at += 2) std::memcpy(&row[at], &pattern, 2);
}

bool is_tf32(const TensorMap& map) {
  return map.type == TensorMap::Type::Tf32 || map.type == TensorMap::Type::Tf32Ftz;
}

/// Turns a row's elements, as they are in global memory, into what shared memory gets.
void convert_for_load(const TensorMap& map, RowBuffer& row) {
  if (is_tf32(map)) {
    for (uint32_t at = 0; at < map.row_bytes(); at += sizeof(float)) {
      float value = 0;
      std::memcpy(&value, &row[at], sizeof(value));
      value = numerics::round_to_tf32(value);
      std::memcpy(&row[at], &value, sizeof(value));
    }
  } else if (map.is_padded()) {
    // A chunk holds 16 elements at its start. The manual leaves the rest undefined.
    const size_t packed = 2 * map.element_bits();
    for (size_t i = map.row_bytes() / kChunkBytes; i-- != 0;) {
      std::memmove(&row[i * kChunkBytes], &row[i * packed], packed);
      std::memset(&row[i * kChunkBytes + packed], 0, kChunkBytes - packed);
    }
  }
}

/// .b6p2x16: a store takes the low 6 bits of each byte, and packs them.
void pack_six_bits(const TensorMap& map, RowBuffer& row) {
  for (size_t group = 0; group < map.row_bytes() / 4; ++group) {
    uint32_t packed = 0;
    for (size_t i = 0; i < 4; ++i) {
      packed |= (std::to_integer<uint32_t>(row[4 * group + i]) & 0x3f) << (6 * i);
    }
    std::memcpy(&row[3 * group], &packed, 3);
  }
}

void load(const Issuer& issuer, const TensorBox& box, uint32_t address) {
  const SharedBox shared(issuer, box, address);
  const TensorMap& map = box.map();
  const TensorBox::Columns columns = box.columns();
  const bool is_direct = columns.size == map.row_bytes() && !is_tf32(map);
  const auto load_rows = [&](const Rows& rows, const std::byte* global) {
    if (is_direct) return shared.write(rows.first, rows.count, global, box.pitch());
    RowBuffer row;
    for (uint32_t i = 0; i < rows.count; ++i) {
      if (columns.size != map.packed_row_bytes()) fill(map, row);
      std::memcpy(&row[columns.offset], global + i * box.pitch(), columns.size);
      convert_for_load(map, row);
      shared.write(rows.first + i, 1, row.data(), 0);
    }
  };
  const auto visit = [&](const Rows& rows) {
    if (rows.inside) return in_global_memory(issuer, box, rows, Access::Read, load_rows);
    RowBuffer blank;
    fill(map, blank);
    convert_for_load(map, blank);
    shared.write(rows.first, rows.count, blank.data(), 0);
  };
  box.for_each_run(std::cref(visit));
}

void plan_prefetches(const TensorBox& box, PrefetchQueue& queue) {
  const auto visit = [&, pitch = box.pitch(), size = box.columns().size](const Rows& rows) {
    const uint64_t first = host_address(rows.address);
    for (uint32_t at = 0; rows.inside && at < size; at += kCacheLine)
      queue.add(rows.count, [=](uint32_t i) { return first + at + i * pitch; });
  };
  box.for_each_run(std::cref(visit));
}

void store(const Issuer& issuer, const TensorBox& box, uint32_t address, BulkReduction reduction) {
  const SharedBox shared(issuer, box, address);
  const TensorMap& map = box.map();
  const TensorBox::Columns columns = box.columns();
  const bool is_direct = columns.size == map.row_bytes() && reduction.is_copy();
  const auto store_rows = [&](const Rows& rows, std::byte* global) {
    if (is_direct) return shared.read(rows.first, rows.count, global, box.pitch());
    RowBuffer row;
    for (uint32_t i = 0; i < rows.count; ++i) {
      shared.read(rows.first + i, 1, row.data(), 0);
      if (map.is_padded()) pack_six_bits(map, row);
      reduction.apply(global + i * box.pitch(), &row[columns.offset], columns.size);
    }
  };
  const auto visit = [&](const Rows& rows) {
    if (rows.inside) in_global_memory(issuer, box, rows, Access::Write, store_rows);
  };
  box.for_each_run(std::cref(visit));
}

/// `op` is the operation for unsigned integers.
BulkReduction reduction_for(const Issuer& issuer, const TensorMap& map, Op op) {
  using enum TensorMap::Type;
  const uint32_t bytes = map.element_bits() / 8;
  const bool is_half = map.type == F16 || map.type == Bf16;
  if (map.type == U32 || map.type == U64) return {op, bytes};
  if (map.type == S32 || map.type == S64) {
    return {op == Op::MinU ? Op::MinS : op == Op::MaxU ? Op::MaxS : op, bytes};
  }
  if (op == Op::Add && bytes >= 4) return {Op::FloatAdd, bytes};
  if (op == Op::Add && is_half) return {map.type == F16 ? Op::AddF16x2 : Op::AddBf16x2, bytes};
  if ((op == Op::MinU || op == Op::MaxU) && is_half) {
    return {op == Op::MinU ? Op::FloatMin : Op::FloatMax, bytes, map.type == Bf16};
  }
  issuer.fault(Status::NotSupported, "this reduction is not supported for the tensor's type");
}

}  // namespace

const Step* run_tensor_copy(const Step* step, Warp& warp) {
  const auto form = ir::BulkForm::of(step->immediate);
  for_each_lane(warp.active, [&](uint32_t lane) {
    const Issuer issuer{step, &warp, lane};
    const TensorBox box(issuer, form);
    const auto shared = issuer.operand<uint32_t>(1);
    if (!form.uses_mbarrier) {
      const Op op = warp.block.code.instruction(step).combine;
      const auto reduction = form.reduces ? reduction_for(issuer, box.map(), op) : BulkReduction();
      return issuer.add_to_group([=] { store(issuer, box, shared, reduction); });
    }
    plan_prefetches(box, *warp.block.prefetches);
    // The mbarrier is not told of padding.
    const auto bytes = static_cast<uint32_t>(box.rows() * box.map().packed_row_bytes());
    for_each_receiver(form, shared, issuer.operand<uint32_t>(2), issuer.operand<uint32_t>(3),
                      [&](uint32_t address, uint32_t mbarrier) {
                        issuer.signal_after(mbarrier, 0, bytes,
                                            [=] { load(issuer, box, address); });
                      });
  });
  return step + 1;
}

}  // namespace softwarp::engine::interpreter
