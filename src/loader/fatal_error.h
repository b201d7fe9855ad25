#pragma once

#include <unistd.h>

#include <cstdarg>
#include <cstdio>

namespace softwarp::loader {

/// Prints one line, and ends the process as the dynamic linker does when a library is missing.
// NOLINTNEXTLINE(modernize-avoid-variadic-functions): there is no fmt inside the dynamic linker.
[[noreturn, gnu::format(printf, 1, 2)]] inline void fatal_error(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  dprintf(STDERR_FILENO, "softwarp: ");
  vdprintf(STDERR_FILENO, format, arguments);
  dprintf(STDERR_FILENO, "\n");
  va_end(arguments);
  _exit(127);
}

}  // namespace softwarp::loader
