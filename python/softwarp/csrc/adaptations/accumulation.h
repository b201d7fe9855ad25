#pragma once

// Adaptations for the precision in which reductions, scans and scatters accumulate.

#include <string_view>

#include "common/operator.h"

namespace softwarp::bridge {

/// How to sum or multiply in the precision of an Operator::base_name()'s CUDA kernel, or null if
/// the CPU kernel does.
Adaptation find_accumulation(std::string_view base_name);

}  // namespace softwarp::bridge
