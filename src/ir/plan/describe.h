#pragma once

#include <string>

#include "ir/plan/plan.h"

namespace softwarp::ir {

/// The plan's IR, with each block's region and divergence and each result's shape as comments.
std::string describe(const Plan& plan);

}  // namespace softwarp::ir
