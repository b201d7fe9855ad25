#pragma once

#include <optional>

#include "ir/builder.h"
#include "ptx/syntax/body.h"

namespace softwarp::ptx {

/// The value of %tid.x and its like, or nothing if PTX has no such register.
std::optional<ir::Term> read_special_register(ir::Builder& builder, const Operand& name);

}  // namespace softwarp::ptx
