#pragma once

#include <cstdint>

namespace softwarp::observe {

/// Under --shuffle, has fresh device memory poisoned from now on.
void start_poisoning();

/// Poisons a range of device memory now, or both ends of a large one. It does nothing without
/// --shuffle, or with --dry. No queued work may still need the range.
void poison_range(uint64_t address, uint64_t bytes);

}  // namespace softwarp::observe
