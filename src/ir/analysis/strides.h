#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>

#include "ir/analysis/divergence.h"

namespace softwarp::ir {

/// How many bytes an address moves in an iteration, or nothing if that is a uniform amount known
/// only at run time.
using Stride = std::optional<int64_t>;
using Strides = std::unordered_map<const Instruction*, Stride>;

/// Estimates the strides of the global accesses that move evenly in their innermost loop. It
/// ignores branches, so it serves only for choices that cannot change a result.
Strides find_strides(const Kernel& kernel, const Divergence& divergence);

}  // namespace softwarp::ir
