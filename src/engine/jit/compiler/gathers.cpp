// Loads whose lanes may be anywhere.

#include <algorithm>
#include <bit>

#include "engine/jit/compiler/transfers.h"

namespace softwarp::engine::jit {
namespace {

/// A gather instruction takes much the same time however few lanes it has.
constexpr uint32_t kLeastGatheredLanes = 16;

/// As locate_lanes(), but inactive lanes get the address of the first active one.
std::function<Value*(Value*)> locate_readable(Context& c, Placement placement) {
  Value* any = c.splat(c.b.CreateExtractElement(placement.indices, c.first_active()));
  placement.indices = c.b.CreateSelect(c.to_bits(c.active), placement.indices, any);
  return locate_lanes(c, placement);
}

Value* load_each(Context& c, const Placement& placement, llvm::Type* element) {
  const auto locate = locate_readable(c, placement);
  const uint32_t length = std::min(c.width, 128 / element->getScalarSizeInBits());
  Values pieces;
  for (uint32_t lane = 0; lane < c.width; ++lane) {
    if (lane % length == 0)
      pieces.push_back(llvm::PoisonValue::get(Context::vector_of(element, length)));
    Value* own = c.load(element, locate(c.b.getInt32(lane)), placement.memory);
    pieces.back() = c.b.CreateInsertElement(pieces.back(), own, lane % length);
  }
  c.unrolled_lanes += c.width;
  return c.concatenate(pieces);
}

Value* gather(Context& c, const Placement& placement, llvm::Type* element) {
  const uint32_t bits =
      std::max(element->getScalarSizeInBits(), placement.indices->getType()->getScalarSizeInBits());
  if (c.target.traits.vector_bytes * 8 / bits < kLeastGatheredLanes && c.may_unroll_lanes())
    return load_each(c, placement, element);
  Builder& b = c.b;
  llvm::Type* type = c.lanes_of(element);
  llvm::CallInst* all =
      b.CreateMaskedGather(type, lane_pointers(c, placement), llvm::Align(1), c.to_bits(c.active),
                           llvm::Constant::getNullValue(type));
  c.set_memory(all, placement.memory);
  return all;
}

/// CPUs gather only words. The aligned word around a valid byte is on the same page.
Value* gather_narrow(Context& c, Placement placement, uint32_t size) {
  Builder& b = c.b;
  llvm::Type* type = placement.indices->getType();
  Value* skew = b.CreateAnd(b.CreatePtrToInt(placement.pointer, b.getInt64Ty()), 3);
  Value* offsets =
      b.CreateAdd(b.CreateMul(placement.indices, llvm::ConstantInt::get(type, placement.scale)),
                  c.splat(b.CreateTrunc(skew, type->getScalarType())));
  placement.pointer = c.at(placement.pointer, b.CreateNeg(skew));
  placement.indices = b.CreateAnd(offsets, llvm::ConstantInt::get(type, -4, true));
  placement.scale = 1;
  Value* words = gather(c, placement, b.getInt32Ty());
  Value* shifts = b.CreateShl(b.CreateAnd(b.CreateTrunc(offsets, words->getType()), 3), 3);
  return b.CreateTrunc(b.CreateLShr(words, shifts), c.lanes_of(b.getIntNTy(8 * size)));
}

Values gather_quads(Context& c, const Placement& placement) {
  Builder& b = c.b;
  const auto locate = locate_readable(c, placement);
  const uint32_t length = c.vector_lanes(4);
  std::array<Values, 4> pieces;
  for (uint32_t first = 0; first < c.width; first += length) {
    const Values words = load_quads(c, placement.memory, length, [&](uint32_t lane) {
      return locate(b.getInt32(first + lane));
    });
    for (size_t k = 0; k < 4; ++k) pieces[k].push_back(words[k]);
  }
  Values elements;
  for (const Values& each : pieces) elements.push_back(c.concatenate(each));
  return elements;
}

Values gather_unit(Context& c, const Placement& placement, uint32_t size, uint32_t count) {
  if (size == 4 && count == 4) return gather_quads(c, placement);
  if (size < 4) return {gather_narrow(c, placement, size)};
  if (size == 4 && count == 2) return unpack_words(c, {gather(c, placement, c.b.getInt64Ty())}, 4);
  Values elements;
  for (uint32_t k = 0; k < count; ++k) {
    elements.push_back(
        gather(c, advanced(c, placement, int64_t{k} * size), c.b.getIntNTy(8 * size)));
  }
  return elements;
}

}  // namespace

Values emit_gather(Context& c, const Placement& placement, uint32_t size, uint32_t count) {
  const auto each_lane = [&] { return gather_unit(c, scattered(c, placement), size, count); };
  if (placement.pattern != nullptr || placement.memory == Memory::Local || count != 1)
    return each_lane();
  const auto in_general = [&] {
    const auto [is_uniform, index] = find_uniform(c, placement.indices);
    const auto broadcast = [&, index = index] {
      Value* offset =
          c.b.CreateMul(c.b.CreateSExt(index, c.b.getInt64Ty()), c.b.getInt64(placement.scale));
      return Values{c.splat(
          c.load(c.b.getIntNTy(8 * size), c.at(placement.pointer, offset), placement.memory))};
    };
    return placement.is_from_memory
               ? each_lane()
               : c.if_else(is_uniform, Context::BranchHint::None, broadcast, each_lane);
  };
  const std::optional<Rows> rows = find_rows(c, placement, size);
  if (!rows) return in_general();
  const auto by_rows = [&] {
    Values pieces;
    llvm::Type* type = Context::vector_of(c.b.getIntNTy(8 * size), rows->length);
    for (Value* pointer : rows->pointers) {
      if (size < c.target.traits.least_masked_bytes) {
        pieces.push_back(c.load(type, pointer, placement.memory));
        continue;
      }
      Value* bits = c.slice(c.to_bits(c.active), pieces.size() * rows->length, rows->length);
      llvm::CallInst* row = c.b.CreateMaskedLoad(type, pointer, llvm::Align(1), bits,
                                                 llvm::Constant::getNullValue(type));
      c.set_memory(row, placement.memory);
      pieces.push_back(row);
    }
    return Values{c.concatenate(pieces)};
  };
  return c.if_else(rows->are_contiguous, Context::BranchHint::None, by_rows, in_general);
}

std::optional<Rows> find_rows(Context& c, const Placement& placement, uint32_t size) {
  constexpr uint32_t kShortestRow = 8;
  if (size % placement.scale != 0) return std::nullopt;
  Builder& b = c.b;
  const uint32_t x = c.plan.assumptions().block.x;
  Rows rows{std::has_single_bit(x) && x >= kShortestRow ? std::min(x, c.width) : c.width};
  llvm::Type* type = placement.indices->getType()->getScalarType();
  llvm::SmallVector<int, kWarpSize> starts;
  llvm::SmallVector<llvm::Constant*, kWarpSize> steps;
  // Each row is located by its middle lane, since those at its ends are often clamped or inactive.
  const uint32_t middle = rows.length / 2;
  for (uint32_t lane = 0; lane < c.width; ++lane) {
    const int64_t from_middle = int64_t{lane % rows.length} - middle;
    starts.push_back(static_cast<int>(lane - from_middle));
    steps.push_back(llvm::ConstantInt::get(type, from_middle * size / placement.scale, true));
    if (from_middle != 0) continue;
    Value* index = b.CreateSExt(b.CreateExtractElement(placement.indices, lane), b.getInt64Ty());
    rows.pointers.push_back(
        c.at(c.at(placement.pointer, b.CreateMul(index, b.getInt64(placement.scale))),
             -int64_t{middle} * size));
  }
  // That lane's index may be anything. A valid index is too far from where 32 bits wrap around to
  // be mistaken for its neighbour.
  Value* expected = b.CreateAdd(b.CreateShuffleVector(placement.indices, starts),
                                llvm::ConstantVector::get(steps));
  Value* differing = c.to_mask(b.CreateICmpNE(placement.indices, expected));
  rows.are_contiguous = b.CreateIsNull(b.CreateAnd(differing, c.active));
  if (size < c.target.traits.least_masked_bytes)
    rows.are_contiguous = b.CreateAnd(rows.are_contiguous, c.is_full());
  return rows;
}

}  // namespace softwarp::engine::jit
