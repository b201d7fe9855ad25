#pragma once

// Adaptations for elementwise operators: the precision of scalars, and division.

#include <string_view>

#include "common/operator.h"

namespace softwarp::bridge {

/// How to compute an elementwise Operator::base_name() as its CUDA kernel does, or null if the CPU
/// kernel does the same.
Adaptation find_elementwise(std::string_view base_name);

}  // namespace softwarp::bridge
