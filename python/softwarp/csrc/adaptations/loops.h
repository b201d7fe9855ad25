#pragma once

// TensorIterator helpers for the elementwise kernels that the bridge implements itself.

#include <ATen/TensorIterator.h>

#include <cstddef>
#include <cstdint>
#include <utility>

#include "common/operator.h"

namespace softwarp::bridge {

/// The tensor that an operator with one result writes it to. Undefined if it makes a new one.
inline at::Tensor output_of(const Operator& op, const Values& values) {
  if (op.writes(values.size() - 1)) return values.back().toTensor();
  return op.writes(0) ? values[0].toTensor() : at::Tensor();
}

/// Iterates over the operator's result and first arguments in their common type, with the checks
/// of PyTorch's elementwise operators. `finish` must follow the loop.
inline at::TensorIterator iterate(const Operator& op, const Values& values, size_t inputs) {
  at::TensorIteratorConfig config;
  config.promote_inputs_to_common_dtype(true)
      .cast_common_dtype_to_outputs(true)
      .enforce_safe_casting_to_output(true)
      .add_owned_output(output_of(op, values));
  for (size_t i = 0; i < inputs; ++i) config.add_owned_const_input(values[i].toTensor());
  return config.build();
}

/// Replaces the arguments by the result.
inline void finish(at::TensorIterator& operands, Values& values) {
  operands.cast_outputs();
  values = {operands.output()};
}

/// Sets each element of the iterator's output to `function` of its inputs, on PyTorch's threads.
template <class Result, class... Inputs, class Function>
void map_elements(at::TensorIteratorBase& operands, const Function& function) {
  const auto loop = [&]<size_t... kInput>(std::index_sequence<kInput...>) {
    operands.for_each([&](char** data, const int64_t* strides, int64_t count) {
      for (int64_t i = 0; i < count; ++i) {
        *reinterpret_cast<Result*>(data[0] + i * strides[0]) = static_cast<Result>(function(
            *reinterpret_cast<const Inputs*>(data[kInput + 1] + i * strides[kInput + 1])...));
      }
    });
  };
  loop(std::index_sequence_for<Inputs...>());
}

}  // namespace softwarp::bridge
