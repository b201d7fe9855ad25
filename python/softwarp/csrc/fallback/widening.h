#pragma once

// Calling a CPU kernel in a wider type than that of its arguments. In each function the results
// replace `values`.

#include "common/operator.h"

namespace softwarp::bridge {

/// Whether the type is a 16-bit float, or a complex number of those.
bool is_narrow(at::ScalarType type);

inline bool is_half_or_bfloat(at::ScalarType type) {
  return type == at::kHalf || type == at::kBFloat16;
}

/// PyTorch's "opmath" type: float or complex float for a narrow type, and otherwise the type
/// itself.
at::ScalarType opmath_type(at::ScalarType type);

void call_unchanged(const Operator& op, Values& values);

/// Converts tensors and dtype arguments by `widen`, and the written tensors back. New results keep
/// the type that the kernel gives them.
void call_converted(const Operator& op, Values& values,
                    at::ScalarType (*widen)(at::ScalarType) = opmath_type);

/// Computes 16-bit floats in 32 bits, and rounds the results.
void call_widened(const Operator& op, Values& values);

/// Calls the kernel as it is, and widens only if it turns out not to implement 16-bit floats.
void call_or_widen(const Operator& op, Values& values);

}  // namespace softwarp::bridge
