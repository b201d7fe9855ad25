#pragma once

#include <span>
#include <string_view>

namespace softwarp::machine {

struct EmbeddedProfile {
  std::string_view id;
  std::string_view text;
};

/// The files in profiles/, as they were at build time.
[[nodiscard]] std::span<const EmbeddedProfile> embedded_profiles();

}  // namespace softwarp::machine
