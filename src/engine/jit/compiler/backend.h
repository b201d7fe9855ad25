#pragma once

#include <string>

#include "engine/jit/request.h"

namespace softwarp::engine::jit {

enum class Output : uint8_t {
  Code,      ///< Position-independent, with its constants, and entered at its first byte.
  Llvm,      ///< The optimised IR, to read.
  Assembly,  ///< To read.
};

/// Throws Error if it cannot.
std::string compile(const Request& request, Output output);

}  // namespace softwarp::engine::jit
