#pragma once

#include <string>

#include "engine/jit/request.h"

namespace softwarp::engine::jit {

// The compiler's pipeline: emits LLVM IR for a request, optimises it and generates code.

enum class Output : uint8_t {
  Code,      ///< Position-independent, with its constants, and entered at its first byte.
  Llvm,      ///< The optimised IR, to read.
  Assembly,  ///< To read.
};

/// Throws Error if LLVM cannot compile the request.
std::string compile(const Request& request, Output output);

}  // namespace softwarp::engine::jit
