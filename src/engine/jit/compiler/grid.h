#pragma once

#include <llvm/IR/Module.h>

#include "engine/jit/compiler/target.h"
#include "engine/jit/request.h"
#include "ir/thread_order.h"

namespace softwarp::engine::jit {

/// Adds the function "entry", an Entry, to a module that has its target's data layout.
/// Returns the order in which it runs a block's threads.
ir::ThreadOrder emit_entry(const Request& request, const Target& target, llvm::Module& module);

/// Whether compile time matters more than the last bit of speed.
bool is_large_kernel(const ir::Kernel& kernel);
/// The attribute of a function that is not worth more than cleaning up.
inline constexpr const char* kLightlyOptimised = "lightly-optimised";

}  // namespace softwarp::engine::jit
