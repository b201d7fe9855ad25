#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace softwarp::engine {

/// Reads a naturally aligned integer of 1, 4 or 8 bytes at a generic address, as one thread.
using ReadMemory = std::function<uint64_t(uint64_t address, uint32_t bytes)>;

/// Strings, widths and precisions are cut at this length.
inline constexpr int kMaxPrintfField = 1 << 20;

struct Printed {
  std::string text;
  uint32_t arguments = 0;  ///< How many were used, which is what a kernel's printf returns.
};

std::string read_string(uint64_t address, const ReadMemory& read, int limit = kMaxPrintfField);

/// vprintf(format, arguments), where each argument is packed at its natural alignment.
Printed format_printf(uint64_t format, uint64_t arguments, const ReadMemory& read);

}  // namespace softwarp::engine
