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

/// A CPU generator whose whole state comes from `state`. A seed alone would not do: the CPU's
/// engine keeps 32 bits of it, so two of some 80,000 calls would repeat each other.
at::Generator cpu_generator(const at::PhiloxCudaState& state);

/// Sets each element of a dense tensor of bytes or floats to 1 with this probability, and else to
/// 0. The CPU's `bernoulli_` runs on one thread, and can be a quarter of a training step.
const at::Tensor& draw_mask(const at::Tensor& mask, double probability,
                            const at::Generator& generator);

}  // namespace softwarp::bridge
