#pragma once

#include "engine/interpreter/code.h"
#include "engine/jit/tier.h"
#include "engine/launch/grid.h"

namespace softwarp::engine {

/// Runs every block of the grid, starting them in increasing order, and throws the first fault.
void run_blocks(Grid& grid, const interpreter::Code& code, const jit::Selection& variants);

}  // namespace softwarp::engine
