#pragma once

#include <optional>

#include "engine/jit/compiler/lanes.h"

namespace softwarp::engine::jit {

// Code for lane operations and special registers. For an instruction that is left to the
// interpreter, these emit nothing and return nullopt.

std::optional<Lanes> emit_lane_op(Context& c, const ir::Instruction& instruction, Operands operands,
                                  const ir::ShapeRules::Result& result);
std::optional<Lanes> emit_special(Context& c, ir::SpecialRegister which, const ir::Shape& shape);

}  // namespace softwarp::engine::jit
