#pragma once

#include <llvm/IR/Module.h>

#include "engine/jit/compiler/target.h"
#include "engine/jit/request.h"

namespace softwarp::engine::jit {

/// Adds the function "entry", an Entry, to a module that has its target's data layout.
void emit_entry(const Request& request, const Target& target, llvm::Module& module);

}  // namespace softwarp::engine::jit
