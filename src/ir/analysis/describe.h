#pragma once

#include <string>

#include "ir/kernel.h"
#include "support/dim3.h"

namespace softwarp::ir {

/// The kernel as text, annotated with what the analyses find for thread blocks of this size.
/// docs/internals/walkthrough.md explains the notation.
std::string describe_analyses(const Kernel& kernel, Dim3 block);

}  // namespace softwarp::ir
