#pragma once

#include "engine/jit/compiler/registers.h"
#include "ir/analysis/serial_loops.h"

namespace softwarp::engine::jit {

/// Emits a loop for the active lanes, one after another, and writes its outputs.
///
/// The loop must have been emitted for vectors already, as this form borrows its sites. If an
/// access is not covered by its site, nothing has changed yet, and it goes to `vector_form`.
void emit_serial_loop(Context& c, const ir::Divergence& divergence, Registers& registers,
                      const ir::SerialLoop& loop, BasicBlock* vector_form, BasicBlock* abandoned);

}  // namespace softwarp::engine::jit
