#pragma once

#include <ATen/cuda/PhiloxCudaState.h>

#include <cstddef>
#include <optional>

#include "operator.h"

namespace softwarp::bridge {

/// One call's share of a card's random stream.
struct Draw {
  size_t argument = 0;  ///< The operator's generator.
  at::PhiloxCudaState state;
};

/// If the operator is random, advances the generator given to it, or else the card's own.
std::optional<Draw> take_draw(const Operator& op, Arguments arguments, c10::Device device);

/// Runs the CPU kernel on CPU tensors, replacing `values` by the results. 16-bit floats that the
/// kernel has no code for are computed in 32 bits. Makes no CUDA call, so a stream may run it.
void call_cpu_kernel(const Operator& op, const std::optional<Draw>& draw, Values& values);

}  // namespace softwarp::bridge
