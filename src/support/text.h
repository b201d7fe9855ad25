#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Helpers for parsing settings, profiles and addresses. None depends on the locale.
namespace softwarp {

[[nodiscard]] std::string_view trim(std::string_view text);
[[nodiscard]] std::string lower_case(std::string_view text);

/// The trimmed parts between separators: always one more than there are separators.
[[nodiscard]] std::vector<std::string_view> split(std::string_view text, char separator);

/// The longest start of `text` that has at most `limit` bytes and does not split a UTF-8 character.
[[nodiscard]] constexpr std::string_view utf8_prefix(std::string_view text, size_t limit) {
  if (text.size() <= limit) return text;
  // A character has at most three continuation bytes, of the form 10xxxxxx.
  for (int back = 0; back < 3 && limit > 0 && (text[limit] & 0xc0) == 0x80; ++back) --limit;
  return text.substr(0, limit);
}

/// The Damerau-Levenshtein distance (optimal string alignment).
[[nodiscard]] size_t edit_distance(std::string_view first, std::string_view second);

/// Parses the whole of `digits` as an unsigned number with no prefix.
[[nodiscard]] std::optional<uint32_t> parse_number(std::string_view digits, int base = 10);

}  // namespace softwarp
