#pragma once

#include <string>
#include "support/environment.h"

namespace softwarp {

/// Softwarp's folder in the user's cache. Empty if neither XDG_CACHE_HOME nor HOME is absolute.
inline std::string cache_folder() {
  const auto under = [](const env::Variable& variable, const char* rest) {
    const std::string_view root = variable.text();
    return root.starts_with('/') ? std::string(root) + rest : std::string();
  };
  const std::string chosen = under(env::kXdgCacheHome, "/softwarp");
  return chosen.empty() ? under(env::kHome, "/.cache/softwarp") : chosen;
}

}  // namespace softwarp
