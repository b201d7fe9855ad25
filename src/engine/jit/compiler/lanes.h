#pragma once

#include <vector>

#include "engine/jit/compiler/context.h"
#include "ir/analysis/shape.h"

namespace softwarp::engine::jit {

/// An IR value for a whole warp, as LLVM values, in the cheapest representation that its shape
/// allows.
///
/// Each part is one scalar, a scalar for each row, or one vector. A predicate is a bit or a mask.
struct Lanes {
  ir::Shape shape;
  Values word{};  ///< The value, or the index of a 64-bit one.
  Values wide{};  ///< The base of a 64-bit value, or all of it.

  [[nodiscard]] Values parts() const;
};
using Operands = llvm::ArrayRef<Lanes>;
using Results = llvm::SmallVector<Lanes, 1>;

/// The types of parts().
std::vector<llvm::Type*> part_types(Context& c, const ir::Shape& shape);
Lanes from_parts(Context& c, const ir::Shape& shape, llvm::ArrayRef<Value*> parts);
/// From a scalar for a uniform shape, or from a vector for one that varies.
Lanes from_materialised(Context& c, const ir::Shape& shape, Value* value);
Lanes from_constant(Context& c, ir::Value constant);

/// The first lane of each row that has a base of its own.
llvm::SmallVector<uint32_t, 4> row_starts(const Context& c, bool per_row);

// One lane's 32-bit value or index, its 64-bit base, or its full value, as a scalar. The shape must
// not have a vector in that part.
Value* word_at(Context& c, const Lanes& value, uint32_t lane);
Value* base_at(const Context& c, const Lanes& value, uint32_t lane);
Value* lane_at(Context& c, const Lanes& value, uint32_t lane);

Value* word_vector(Context& c, const Lanes& value);
Value* vector_of(Context& c, const Lanes& value);
/// The scalar of a uniform value, else the vector.
Value* materialise(Context& c, const Lanes& value);
/// A predicate as a 32-bit lane mask.
Value* mask_of(Context& c, const Lanes& value);

/// Canonicalises a deferred NaN, for an operation that reads the bits.
Lanes with_exact_bits(Context& c, Lanes value);
/// The same value in a more general shape.
Lanes convert(Context& c, Lanes value, const ir::Shape& shape);

}  // namespace softwarp::engine::jit
