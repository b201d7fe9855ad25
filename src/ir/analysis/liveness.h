#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "ir/function.h"

namespace softwarp::ir {

/// Calls `visit(register, block)` once for each register that a lane entering the block may read
/// before writing. The time taken is proportional to the number of such pairs.
void for_each_live_in(std::span<const Block> blocks, size_t register_count,
                      const std::function<void(uint32_t, BlockId)>& visit);

/// How often each register is read.
std::vector<uint32_t> count_reads(std::span<const Block> blocks, size_t register_count);

}  // namespace softwarp::ir
