#pragma once

#include <string>
#include <string_view>

namespace softwarp::observe {

/// Throws Error, with the cause, unless write_file() can be expected to work. Leaves no file
/// behind.
void check_writable(const std::string& path);

/// Writes atomically: readers see the old file or the whole new one, and a failure keeps the old. A
/// link is followed. What cannot be replaced, such as a pipe or /dev/stdout, is written to. Throws
/// Error.
void write_file(const std::string& path, std::string_view contents);

}  // namespace softwarp::observe
