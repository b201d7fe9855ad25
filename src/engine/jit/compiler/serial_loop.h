#pragma once

#include "engine/jit/compiler/registers.h"
#include "ir/analysis/serial_loops.h"

namespace softwarp::engine::jit {

/// Emits a loop for the active lanes, one after another, and writes its outputs.
///
/// The vector form of the loop must have been emitted already, since this form reads its sites. If
/// an access misses its site's cached bounds, control goes to `vector_form`, which starts the loop
/// again: nothing has been written by then.
void emit_serial_loop(Context& c, const ir::Divergence& divergence, Registers& registers,
                      const ir::SerialLoop& loop, BasicBlock* vector_form, BasicBlock* abandoned);

}  // namespace softwarp::engine::jit
