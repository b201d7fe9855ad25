#pragma once

#include <vector>

#include "ir/function.h"
#include "ir/kernel.h"

/// The passes, in the order in which they run.
namespace softwarp::ir {

/// Deeper loops are refused.
inline constexpr int kMaxLoopDepth = 256;

/// Points edges past blocks that only jump, and joins blocks that always run one after the other.
void straighten(Function& function);

/// Puts the blocks in scheduling order and drops unreachable ones. Each loop gets a single back
/// edge, where its lanes meet again, with a Poll if the loop may be waiting for another thread.
void order_blocks(Function& function, const Registers& registers);

/// Joins ordered functions, of which the first is the kernel's own, into `kernel`'s one graph.
/// Recursive calls save live registers in local memory at `stack_pointer`.
void link(std::vector<Function> functions, Value stack_pointer, Kernel& kernel);

/// A loop polls if it holds a call. This removes those polls if no function waits for anything.
void drop_needless_polls(Kernel& kernel);

/// Removes unused pure results, and moves that only pass a result on.
void simplify(Kernel& kernel);

/// Turns a fusible sum into an Fma, if one of its terms is a fusible product that is made in the
/// same block and has no other use. The first term is preferred. `simplify` must run before, so
/// that no move hides a product, and after, to remove it.
void fuse_products(Kernel& kernel);

/// Throws Error(Unknown) if the kernel breaks the IR's rules, which is a fault in Softwarp.
void verify(const Kernel& kernel);

}  // namespace softwarp::ir
