#pragma once

#include <string>
#include <string_view>

namespace softwarp::machine::yaml {

/// Converts a file, as an editor may have saved it, to the UTF-8 that libyaml accepts. Invalid
/// bytes and control characters become U+FFFD, so a comment in Latin-1 does no harm. Tabs in front
/// of a comment or on a blank line become spaces. Line numbers stay the same.
[[nodiscard]] std::string normalized_text(std::string_view bytes);

}  // namespace softwarp::machine::yaml
