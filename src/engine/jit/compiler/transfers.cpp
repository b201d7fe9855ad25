#include "engine/jit/compiler/transfers.h"

#include <algorithm>
#include <bit>

namespace softwarp::engine::jit {

Value* common_pointer(Context& c, const Placement& placement) {
  if (placement.pattern == nullptr) return nullptr;
  const auto extent = [&](uint32_t warp) { return extent_of(placement.pattern->of(warp)); };
  if (llvm::any_of(c.warps_among(*c.threads),
                   [&](uint32_t warp) { return extent(warp).span() != 0; }))
    return nullptr;
  return c.at(placement.pointer, c.per_warp(c.b.getInt64Ty(), *c.threads,
                                            [&](uint32_t warp) { return extent(warp).least; }));
}

Value* lane_pointers(Context& c, const Placement& placement) {
  const bool scales = placement.scale <= 8 && std::has_single_bit<uint64_t>(placement.scale);
  Value* factor =
      llvm::ConstantInt::get(placement.indices->getType(), scales ? 1 : placement.scale);
  return c.b.CreateGEP(llvm::ArrayType::get(c.b.getInt8Ty(), scales ? placement.scale : 1),
                       placement.pointer, c.b.CreateMul(placement.indices, factor));
}

Values transpose_quads(Context& c, const Values& rows) {
  const auto length =
      static_cast<int>(llvm::cast<llvm::FixedVectorType>(rows[0]->getType())->getNumElements());
  // Words 4 to 7 of a pattern are those of `second`.
  const auto mix = [&](Value* first, Value* second, std::array<int, 4> pattern) {
    llvm::SmallVector<int, kWarpSize> picks;
    for (int quad = 0; quad < length; quad += 4) {
      for (const int word : pattern) picks.push_back(quad + word % 4 + word / 4 * length);
    }
    return c.b.CreateShuffleVector(first, second, picks);
  };
  Values columns;
  for (const int k : {0, 2}) {
    Value* upper = mix(rows[0], rows[1], {k, k + 4, k + 1, k + 5});
    Value* lower = mix(rows[2], rows[3], {k, k + 4, k + 1, k + 5});
    columns.append({mix(upper, lower, {0, 1, 4, 5}), mix(upper, lower, {2, 3, 6, 7})});
  }
  return columns;
}

Values load_quads(Context& c, Memory memory, uint32_t count,
                  llvm::function_ref<Value*(uint32_t)> pointer) {
  Values rows;
  for (uint32_t row = 0; row < 4; ++row) {
    Values quads;
    for (uint32_t lane = row; lane < count; lane += 4) {
      quads.push_back(c.load(Context::vector_of(c.b.getInt32Ty(), 4), pointer(lane), memory));
    }
    rows.push_back(c.concatenate(quads));
  }
  return transpose_quads(c, rows);
}

Values pack_words(Context& c, const Values& elements) {
  const uint32_t bits = elements[0]->getType()->getScalarSizeInBits();
  if (bits >= 32) return elements;
  const uint32_t word_bits = std::min<size_t>(bits * elements.size(), 32);
  Values words;
  for (uint32_t i = 0; i < elements.size(); ++i) {
    Value* wide =
        c.b.CreateZExt(elements[i], elements[i]->getType()->getWithNewBitWidth(word_bits));
    if (const uint32_t shift = i * bits % word_bits; shift != 0) {
      words.back() = c.b.CreateOr(words.back(), c.b.CreateShl(wide, shift));
    } else {
      words.push_back(wide);
    }
  }
  return words;
}

Values unpack_words(Context& c, const Values& words, uint32_t element_bytes) {
  Values elements;
  for (Value* word : words) {
    llvm::Type* type = word->getType();
    for (uint32_t shift = 0; shift < type->getScalarSizeInBits(); shift += 8 * element_bytes) {
      elements.push_back(c.b.CreateTrunc(c.b.CreateLShr(word, shift),
                                         type->getWithNewBitWidth(8 * element_bytes)));
    }
  }
  return elements;
}

}  // namespace softwarp::engine::jit
