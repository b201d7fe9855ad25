#pragma once

#include <optional>

#include "engine/jit/compiler/lanes.h"

namespace softwarp::engine::jit {

// These emit nothing, and return nothing, for what they leave to the interpreter.

std::optional<Lanes> emit_lane_op(Context& c, const ir::Instruction& instruction, Operands operands,
                                  const ir::ShapeRules::Result& result);
std::optional<Lanes> emit_special(Context& c, ir::SpecialRegister which, const ir::Shape& shape);

}  // namespace softwarp::engine::jit
