#pragma once

#include "engine/interpreter/step.h"
#include "ir/function.h"

namespace softwarp::engine::interpreter {

/// The handler that tells the checker what an asynchronous operation accesses in shared and tensor
/// memory, or that such operations have completed. Null for any other instruction.
///
/// An access lasts from the issue until a wait for it. The operation's plain handler runs first, so
/// its operands are valid.
Handler async_handler_for(const ir::Instruction& instruction);

}  // namespace softwarp::engine::interpreter
