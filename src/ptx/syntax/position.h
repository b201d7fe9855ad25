#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "ptx/image/source.h"

namespace softwarp::ptx {

// Positions in PTX text, and the two errors that report one.

struct Position {
  const Source* source = nullptr;
  size_t offset = 0;
  uint32_t line = 1;
};

/// Throws Error(InvalidPtx): the text is wrong.
[[noreturn]] void malformed(Position where, std::string_view cause);

/// Throws Error(NotSupported): the text may be right, but `what` is beyond Softwarp.
[[noreturn]] void unsupported(Position where, std::string_view what);

}  // namespace softwarp::ptx
