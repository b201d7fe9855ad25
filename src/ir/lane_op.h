#pragma once

#include <array>
#include <cstdint>

#include "ir/opcode.h"
#include "ir/value.h"

namespace softwarp::ir {

/// Applies an operation to the bits of one lane. Surplus arguments are ignored.
using Evaluator = uint64_t (*)(uint64_t, uint64_t, uint64_t);

/// The signature of a lane operation, deduced from its function in ir/semantics.
struct LaneOpInfo {
  Type result;
  std::array<Type, 3> operands;
  uint8_t arity;
  bool uses_floats;
  bool f32_result;
  std::array<bool, 3> f32_operands;
  Evaluator evaluate;
};

/// `first` is the type of the first operand, which picks the width of a generic operation.
LaneOpInfo lane_op_info(Op op, Type first);

}  // namespace softwarp::ir
