#pragma once

#include <string>

namespace softwarp::engine::jit {

/// Lays the code and constants of an x86-64 ELF object out as one piece that runs at any page
/// boundary, with its first function at the start. Throws Error if it refers to anything else.
std::string flatten_object(const std::string& object);

}  // namespace softwarp::engine::jit
