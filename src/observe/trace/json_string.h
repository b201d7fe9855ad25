#pragma once

#include <cstddef>
#include <string>
#include <string_view>

// The contents of JSON strings, without their quotes.
namespace softwarp::observe::trace {

inline constexpr size_t kMaxEscapedBytes = 1024;

/// Bytes that are not UTF-8 become U+FFFD. A result longer than kMaxEscapedBytes is cut, and ends
/// in "...".
[[nodiscard]] std::string escape_json(std::string_view text);

/// Returns `text` itself if its escapes are invalid.
[[nodiscard]] std::string unescape_json(std::string_view text);

}  // namespace softwarp::observe::trace
