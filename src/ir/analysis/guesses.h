#pragma once

#include <optional>
#include <span>

#include "ir/analysis/shape_rules.h"

namespace softwarp::ir {

/// Guesses what a clamp, a wrap-around, a division or a selection gives away from the edges of the
/// data, for a warp or for a whole block. Nothing, if the guess would often be wrong.
std::optional<Inference> guess_interior(Op op, std::span<const Shape> operands,
                                        const ThreadSet& threads, Shape::Scope scope);

}  // namespace softwarp::ir
