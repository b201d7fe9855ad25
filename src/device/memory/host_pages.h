#pragma once

#include <cstdint>

#include "device/memory/range_set.h"

// What the operating system says about the program's own memory.
namespace softwarp::device {

[[nodiscard]] uint64_t page_size();
[[nodiscard]] uint64_t host_memory_bytes();

/// The whole pages that hold `range`.
[[nodiscard]] Range enclosing_pages(Range range);

/// Whether every page of the range is mapped. One cheap system call, blind to protection.
[[nodiscard]] bool is_mapped(uint64_t address, uint64_t size);

/// Faults the pages in, as pinning does. False if one is not mapped for that kind of access.
[[nodiscard]] bool populate(uint64_t address, uint64_t size, bool writable);

}  // namespace softwarp::device
