#pragma once

#include <string_view>

namespace softwarp {

/// What follows the last slash. It never throws, so the audit libraries can use it.
constexpr std::string_view file_name(std::string_view path) {
  path.remove_prefix(path.rfind('/') + 1);
  return path;
}

}  // namespace softwarp
