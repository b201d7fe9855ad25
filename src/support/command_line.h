#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <string>

#include "support/descriptor.h"

namespace softwarp {

/// The start of this process's command, with spaces between its words.
inline std::string command_line(size_t longest) {
  std::string text(longest, '\0');
  const Descriptor file(open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC));
  text.resize(std::max<ssize_t>(read(file.get(), text.data(), text.size()), 0));
  if (text.ends_with('\0')) text.pop_back();
  std::ranges::replace(text, '\0', ' ');
  return text;
}

}  // namespace softwarp
