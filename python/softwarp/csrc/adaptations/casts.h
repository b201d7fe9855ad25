#pragma once

// Float-to-integer casts that saturate, as a card's do.

#include "common/operator.h"

namespace softwarp::bridge {

/// `copy_` with a card's result for floats that are out of the integer type's range. C++ leaves
/// that undefined: x86 gives the most negative integer, and a card the nearest.
void copy_with_casts(const Operator& op, Values& values);

/// For an operator that first casts its input to its `dtype` argument, such as `sum`.
void cast_input(const Operator& op, Values& values);

}  // namespace softwarp::bridge
