#pragma once

#include "ir/function.h"

namespace softwarp::engine::interpreter {

/// What PTX calls an asynchronous instruction, and the wait that completes it.
struct AsyncNames {
  const char* operation;
  const char* wait;
};

AsyncNames names_of(const ir::Instruction& instruction);

}  // namespace softwarp::engine::interpreter
