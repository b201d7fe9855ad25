#pragma once

#include "engine/grid.h"
#include "engine/interpreter/code.h"

namespace softwarp::engine {

/// Runs every block of the grid, starting them in increasing order, and throws the first fault.
void run_blocks(Grid& grid, const interpreter::Code& code);

}  // namespace softwarp::engine
