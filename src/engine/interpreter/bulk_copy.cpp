#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>

#include "engine/interpreter/async_work.h"
#include "engine/interpreter/handlers.h"
#include "ir/lane_op.h"
#include "ir/tensor_map.h"
#include "numerics/half.h"

// PTX ISA, "cp.async.bulk", "cp.async.bulk.tensor" and "Tensors".

namespace softwarp::engine::interpreter {
namespace {

using ir::BulkForm;
using ir::Op;
using ir::TensorMap;

constexpr uint32_t kChunk = 16;
constexpr uint32_t kBoxAlignment = 128;

/// How the source is combined with the destination: a plain copy, or cp.reduce's atomic operation.
struct Reduction {
  Op op = Op::Exchange;
  uint32_t element_bytes = 0;  ///< 0 for a plain copy.

  void apply(std::byte* target, const std::byte* source, size_t size) const {
    switch (element_bytes) {
      case 0: std::memmove(target, source, size); break;
      case 2: return combine<uint16_t>(target, source, size);
      case 4: return combine<uint32_t>(target, source, size);
      default: return combine<uint64_t>(target, source, size);
    }
  }

  template <class T>
  void combine(std::byte* target, const std::byte* source, size_t size) const {
    const ir::Type type = sizeof(T) == 8 ? ir::Type::B64 : ir::Type::B32;
    const ir::Evaluator evaluate = ir::lane_op_info(op, type).evaluate;
    const ir::Evaluator flush =
        ir::lane_op_info(op == Op::FloatAdd && sizeof(T) == 4 ? Op::Flush : Op::Move, type)
            .evaluate;
    for (size_t at = 0; at < size; at += sizeof(T)) {
      T value;
      std::memcpy(&value, source + at, sizeof(T));
      const std::atomic_ref cell(*reinterpret_cast<T*>(target + at));
      const auto next = [&](T old) {
        return static_cast<T>(flush(evaluate(flush(old, 0, 0), flush(value, 0, 0), 0), 0, 0));
      };
      for (T old = cell.load(); !cell.compare_exchange_weak(old, next(old));) {
      }
    }
  }
};

/// Calls `start(target, mbarrier)` for each block that a copy to shared memory goes to.
template <class Start>
void for_each_receiver(BulkForm form, uint32_t target, uint32_t mbarrier, uint32_t mask,
                       Start start) {
  if (!form.multicast) return start(target, mbarrier);
  for_each_lane(mask & 0xffff, [&](uint32_t rank) {
    const uint32_t mbarrier_rank =
        form.paired ? (rank & ~1U) | (mbarrier >> ir::kRankShift & 1) : rank;
    start(ir::in_block(target, rank), ir::in_block(mbarrier, mbarrier_rank));
  });
}

/// One box of a tensor, to be copied to or from shared memory. A row is its innermost dimension.
class Box {
 public:
  Box(const Issuer& issuer, BulkForm form, Op combine) : issuer_(issuer) {
    const auto address = issuer.operand<uint64_t>(0);
    std::memcpy(&map_, issuer.translate(address, sizeof(map_), TensorMap::kAlignment, Access::Read),
                sizeof(map_));
    for (uint32_t i = 0; i < form.rank; ++i) corner_[i] = issuer.operand<int32_t>(4 + i);
    check(form);
    for (uint32_t i = 1; i < form.rank; ++i) rows_ *= extent(i);
    if (form.reduces) reduction_ = {typed(combine), map_.element_bits() / 8};
  }

  /// The bytes that the mbarrier is told of, which exclude padding.
  [[nodiscard]] uint32_t bytes() const { return static_cast<uint32_t>(rows_ * packed_bytes()); }

  void load(uint32_t address) const {
    for_each_row(address, [&](const Span& inside, auto chunk_at) {
      Row row;
      fill(row);
      if (inside.size != 0) {
        std::memcpy(&row[inside.offset],
                    issuer_.translate(inside.address, inside.size, 1, Access::Read), inside.size);
      }
      convert(row);
      // A padded chunk holds 16 elements at its start.
      const uint32_t piece = map_.is_padded() ? 2 * map_.element_bits() : kChunk;
      for (uint32_t i = 0; i < map_.row_bytes() / kChunk; ++i) {
        std::memcpy(chunk_at(i), &row[size_t{i} * piece], piece);
      }
    });
  }

  void store(uint32_t address) const {
    for_each_row(address, [&](const Span& inside, auto chunk_at) {
      if (inside.size == 0) return;
      Row row;
      for (uint32_t i = 0; i < map_.row_bytes() / kChunk; ++i) {
        std::memcpy(&row[size_t{i} * kChunk], chunk_at(i), kChunk);
      }
      reduction_.apply(issuer_.translate(inside.address, inside.size, 1, Access::Write),
                       &row[inside.offset], inside.size);
    });
  }

 private:
  using Row = std::array<std::byte, size_t{TensorMap::kMaxBox} * 8>;

  /// The part of a row that is within the tensor.
  struct Span {
    uint64_t address;
    uint32_t offset;
    uint32_t size;
  };

  [[nodiscard]] uint32_t extent(uint32_t axis) const {
    return (map_.box[axis] + map_.steps[axis] - 1) / map_.steps[axis];
  }
  [[nodiscard]] uint32_t packed_bytes() const { return map_.box[0] * map_.element_bits() / 8; }

  void check(BulkForm form) const {
    const auto require = [&](bool holds, Status status, std::string_view cause) {
      if (!holds) issuer_.fault(status, cause);
    };
    bool valid = map_.last_dimension + 1 == form.rank && map_.type <= TensorMap::Type::B6Padded &&
                 map_.row_bytes() % kChunk == 0 && map_.address % kChunk == 0;
    for (uint32_t i = 0; i < form.rank; ++i) {
      valid = valid && map_.box[i] - 1 < TensorMap::kMaxBox && (i == 0 || map_.steps[i] != 0) &&
              (i == 0 || map_.strides[i - 1] % kChunk == 0);
    }
    require(valid, Status::IllegalInstruction,
            fmt::format("invalid tensor map for a copy of {} dimensions", form.rank));
    require(int64_t{corner_[0]} * map_.element_bits() % (int64_t{8} * kChunk) == 0,
            Status::IllegalInstruction, "the box does not start at a multiple of 16 bytes");
    require(form.uses_mbarrier || std::ranges::min(corner_) >= 0, Status::IllegalInstruction,
            "a tensor store cannot start at a negative coordinate");
    require(
        map_.interleave == 0 && map_.swizzle <= 3 && map_.atom != TensorMap::Atom::Bytes32Flipped,
        Status::NotSupported, "this tensor map's interleaving or swizzle is not supported");
    require(map_.swizzle == 0 || map_.row_bytes() == kChunk << map_.swizzle, Status::NotSupported,
            "a swizzled box that is narrower than its swizzle is not supported");
    require(form.uses_mbarrier || !map_.is_padded(), Status::NotSupported,
            "storing a tensor of padded elements is not supported");
  }

  /// The operation for the tensor's type.
  [[nodiscard]] Op typed(Op op) const {
    using enum TensorMap::Type;
    switch (map_.type) {
      case U32:
      case U64: return op;
      case S32:
      case S64: return op == Op::MinU ? Op::MinS : op == Op::MaxU ? Op::MaxS : op;
      default: break;
    }
    if (op == Op::Add && map_.element_bits() >= 32) return Op::FloatAdd;
    if (op == Op::Add && map_.type == F16) return Op::AddF16x2;
    if (op == Op::Add && map_.type == Bf16) return Op::AddBf16x2;
    issuer_.fault(Status::NotSupported, "this reduction is not supported for the tensor's type");
  }

  /// Fills a row with the value that out-of-bounds elements read as.
  void fill(Row& row) const {
    // Repeated, these bits are a NaN in every floating-point type.
    const uint16_t pattern = map_.fills_with_nan != 0 ? 0x7ff7 : 0;
    for (uint32_t at = 0; at < packed_bytes(); at += 2) std::memcpy(&row[at], &pattern, 2);
  }

  void convert(Row& row) const {
    using enum TensorMap::Type;
    if (map_.type != Tf32 && map_.type != Tf32Ftz) return;
    for (uint32_t at = 0; at < packed_bytes(); at += sizeof(float)) {
      float value = 0;
      std::memcpy(&value, &row[at], sizeof(value));
      value = numerics::round_to_tf32(value);
      std::memcpy(&row[at], &value, sizeof(value));
    }
  }

  /// The swizzle is a function of the shared-memory address, not of the position in the box.
  [[nodiscard]] uint32_t swizzled(uint32_t address) const {
    const int atom = map_.atom == TensorMap::Atom::Bytes16   ? 0
                     : map_.atom == TensorMap::Atom::Bytes32 ? 1
                                                             : 2;
    return address ^ ((address >> 7 << atom) & ((1U << map_.swizzle) - 1)) * kChunk;
  }

  /// Calls `visit(the row's part within the tensor, a function from a chunk's number to its place
  /// in shared memory)` for each row of the box.
  template <class Visit>
  void for_each_row(uint32_t address, Visit visit) const {
    std::byte* host = issuer_.translate_shared(address, rows_ * map_.row_bytes(), kBoxAlignment);
    const auto bytes_to = [&](int64_t element) { return element * map_.element_bits() / 8; };
    const int64_t first = std::max(corner_[0], 0);
    const int64_t last = std::min<int64_t>(int64_t{corner_[0]} + map_.box[0], map_.sizes[0]);
    for (uint32_t row = 0; row < rows_; ++row) {
      Span inside{map_.address + bytes_to(first),
                  static_cast<uint32_t>(bytes_to(first - corner_[0])),
                  static_cast<uint32_t>(bytes_to(std::max<int64_t>(last - first, 0)))};
      for (uint32_t axis = 1, rest = row; axis <= map_.last_dimension; rest /= extent(axis++)) {
        const int64_t index = corner_[axis] + int64_t{rest % extent(axis)} * map_.steps[axis];
        if (index < 0 || index >= map_.sizes[axis]) inside.size = 0;
        inside.address += index * map_.strides[axis - 1];
      }
      visit(inside, [&](uint32_t chunk) {
        return host + (swizzled(address + row * map_.row_bytes() + chunk * kChunk) - address);
      });
    }
  }

  Issuer issuer_;
  TensorMap map_{};
  std::array<int32_t, TensorMap::kMaxRank> corner_{};
  uint64_t rows_ = 1;
  Reduction reduction_;
};

}  // namespace

const Step* run_bulk_copy(const Step* step, Warp& warp) {
  const ir::Instruction& instruction = warp.block.code.instruction(step);
  const auto form = BulkForm::of(step->immediate);
  const Reduction reduction{instruction.combine, instruction.element_bytes};
  for_each_lane(warp.active, [&](uint32_t lane) {
    const Issuer issuer{step, &warp, lane};
    const auto size = issuer.operand<uint32_t>(2);
    if (size % kChunk != 0) {
      issuer.fault(Status::IllegalInstruction,
                   fmt::format("a bulk copy of {} bytes is not a multiple of 16", size));
    }
    if (size == 0) return;
    const std::byte* source =
        issuer.translate(issuer.operand<uint64_t>(1), size, kChunk, Access::Read);
    const auto copy_to = [&](std::byte* host) -> Task {
      return [=] { reduction.apply(host, source, size); };
    };
    const auto target = issuer.operand<uint64_t>(0);
    if (!form.uses_mbarrier) {
      return issuer.add_to_group(copy_to(issuer.translate(target, size, kChunk, Access::Write)));
    }
    for_each_receiver(form, static_cast<uint32_t>(target), issuer.operand<uint32_t>(3),
                      issuer.operand<uint32_t>(4), [&](uint32_t address, uint32_t mbarrier) {
                        issuer.signal_after(
                            mbarrier, 0, size,
                            copy_to(issuer.translate_shared(address, size, kChunk)));
                      });
  });
  return step + 1;
}

const Step* run_tensor_copy(const Step* step, Warp& warp) {
  const auto form = BulkForm::of(step->immediate);
  for_each_lane(warp.active, [&](uint32_t lane) {
    const Issuer issuer{step, &warp, lane};
    const Box box(issuer, form, warp.block.code.instruction(step).combine);
    const auto shared = issuer.operand<uint32_t>(1);
    if (!form.uses_mbarrier) return issuer.add_to_group([=] { box.store(shared); });
    for_each_receiver(form, shared, issuer.operand<uint32_t>(2), issuer.operand<uint32_t>(3),
                      [&](uint32_t address, uint32_t mbarrier) {
                        issuer.signal_after(mbarrier, 0, box.bytes(), [=] { box.load(address); });
                      });
  });
  return step + 1;
}

}  // namespace softwarp::engine::interpreter
