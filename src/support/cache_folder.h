#pragma once

#include <cstdlib>
#include <string>

namespace softwarp {

/// Softwarp's folder in the user's cache. Empty if there is no home.
inline std::string cache_folder() {
  const auto under = [](const char* variable, const char* rest) {
    const char* const root = std::getenv(variable);
    return root != nullptr && *root == '/' ? std::string(root) + rest : std::string();
  };
  const std::string chosen = under("XDG_CACHE_HOME", "/softwarp");
  return chosen.empty() ? under("HOME", "/.cache/softwarp") : chosen;
}

}  // namespace softwarp
