#pragma once

// Adaptations make up for the differences between an operator's CPU kernel and its CUDA kernel.
// This is the lookup for all of them.

#include <string_view>

#include "common/operator.h"

namespace softwarp::bridge {

/// How to get a card's results for an Operator::base_name(), or null if the CPU kernel gives them.
Adaptation find_adaptation(std::string_view base_name);

}  // namespace softwarp::bridge
