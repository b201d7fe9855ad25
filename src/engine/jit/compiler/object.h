#pragma once

#include <string>

#include "engine/jit/compiler/target.h"

namespace softwarp::engine::jit {

/// Lays the code and constants of an ELF object out as one piece that runs at any page
/// boundary, with its first function at the start. Throws Error if it refers to anything else.
std::string flatten_object(const std::string& object, const Target& target);

}  // namespace softwarp::engine::jit
