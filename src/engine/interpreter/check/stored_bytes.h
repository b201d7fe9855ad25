#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "engine/interpreter/warp.h"

namespace softwarp::engine::interpreter {

/// The widest store is a vector of 256 bits.
using StoredBytes = std::array<std::byte, 32>;

/// What a Store or StoreTiles is about to write at the address that `lane` gives.
StoredBytes stored_by(const Step* step, const Warp& warp, uint32_t lane);

}  // namespace softwarp::engine::interpreter
