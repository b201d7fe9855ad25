#pragma once

// Helpers that throw lowbit::Error, with a message streamed from their arguments.

#include <cstdint>
#include <sstream>

#include "lowbit/error.h"

namespace lowbit {

template <class... Parts>
[[noreturn]] void fail(Error::Kind kind, const Parts&... parts) {
  std::ostringstream message;
  (message << ... << parts);
  throw Error(kind, message.str());
}

template <class... Parts>
void require(bool holds, const Parts&... parts) {
  if (!holds) fail(Error::Kind::InvalidArgument, parts...);
}

inline void require_range(const char* name, int64_t value, int64_t lowest, int64_t highest) {
  require(lowest <= value && value <= highest, name, " is ", value, ", but must be from ", lowest,
          " to ", highest);
}

}  // namespace lowbit
