// Local memory is interleaved by words, so a uniform address is one row with a word for each lane.

#include <llvm/Analysis/VectorUtils.h>

#include <algorithm>

#include "engine/jit/compiler/transfers.h"

namespace softwarp::engine::jit {
namespace {

constexpr int64_t kRowBytes = int64_t{4} * kWarpSize;

/// For a narrow element in a row: moves the pointer to the row's start, and returns the element's
/// shift in each word. Rows are aligned.
Value* split_row_pointer(Context& c, Placement& placement) {
  Builder& b = c.b;
  Value* skew = b.CreateAnd(b.CreatePtrToInt(placement.pointer, b.getInt64Ty()), 3);
  placement.pointer = c.at(placement.pointer, b.CreateNeg(skew));
  return c.splat(b.CreateTrunc(b.CreateShl(skew, 3), b.getInt32Ty()));
}

Value* load_piece(Context& c, Placement placement, uint32_t size) {
  if (placement.indices != nullptr) return emit_gather(c, placement, size, 1)[0];
  Value* shift = size < 4 ? split_row_pointer(c, placement) : nullptr;
  Value* row = c.load(c.lanes_of(c.b.getInt32Ty()), placement.pointer, Memory::Local);
  if (shift == nullptr) return row;
  return c.b.CreateTrunc(c.b.CreateLShr(row, shift), c.lanes_of(c.b.getIntNTy(8 * size)));
}

void store_piece(Context& c, Placement placement, Value* piece) {
  if (placement.indices != nullptr) return emit_store(c, placement, {piece});
  Builder& b = c.b;
  const uint32_t bits = piece->getType()->getScalarSizeInBits();
  llvm::Type* type = c.lanes_of(b.getInt32Ty());
  Value* shift = bits < 32 ? split_row_pointer(c, placement) : nullptr;
  // No other warp has this row, so the inactive lanes may be written back.
  Value* old = c.load(type, placement.pointer, Memory::Local);
  if (shift != nullptr) {
    Value* field = b.CreateShl(llvm::ConstantInt::get(type, ir::low_mask(bits)), shift);
    piece = b.CreateOr(b.CreateAnd(old, b.CreateNot(field)),
                       b.CreateShl(b.CreateZExt(piece, type), shift));
  }
  c.store(b.CreateSelect(c.to_bits(c.active), piece, old), placement.pointer, Memory::Local);
}

/// Calls `access` with one row if all active lanes have the same address, and else as it is.
Values by_row_if_uniform(Context& c, const Placement& placement,
                         llvm::function_ref<Values(Placement)> access) {
  if (placement.indices == nullptr) return access(placement);
  const auto [is_uniform, row] = find_uniform(c, placement.base);
  const auto as_row = [&, row = row] {
    return access({.memory = Memory::Local,
                   .pointer = c.at(placement.pointer, c.b.CreateZExt(row, c.b.getInt64Ty()))});
  };
  return c.if_else(is_uniform, Context::BranchHint::None, as_row,
                   [&] { return access(placement); });
}

Values load_local_unit(Context& c, Placement placement, uint32_t element_bytes, uint32_t count) {
  const uint32_t bytes = element_bytes * count;
  Values words;
  for (uint32_t done = 0; done < bytes; done += 4) {
    words.push_back(load_piece(c, placement, std::min(bytes, 4U)));
    placement = advanced(c, placement, kRowBytes);
  }
  if (element_bytes <= 4) return unpack_words(c, words, element_bytes);
  Values elements;
  for (size_t i = 0; i < words.size(); i += 2) {
    Value* halves =
        c.b.CreateShuffleVector(words[i], words[i + 1], llvm::createInterleaveMask(c.width, 2));
    elements.push_back(c.b.CreateBitCast(halves, c.lanes_of(c.b.getInt64Ty())));
  }
  return elements;
}

}  // namespace

Values emit_local_load(Context& c, const Placement& placement, uint32_t element_bytes,
                       uint32_t count) {
  return by_row_if_uniform(
      c, placement, [&](Placement at) { return load_local_unit(c, at, element_bytes, count); });
}

void emit_local_store(Context& c, const Placement& placement, Values data) {
  for (Value*& element : data) element = c.as_lanes(element);
  const bool is_wide = data[0]->getType()->getScalarSizeInBits() == 64;
  const Values pieces = is_wide ? unpack_words(c, data, 4) : pack_words(c, data);
  by_row_if_uniform(c, placement, [&](Placement at) {
    for (Value* piece : pieces) {
      store_piece(c, at, piece);
      at = advanced(c, at, kRowBytes);
    }
    return Values();
  });
}

}  // namespace softwarp::engine::jit
