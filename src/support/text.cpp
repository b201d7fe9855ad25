#include "support/text.h"

#include <algorithm>
#include <charconv>

namespace softwarp {

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) + 1 - first);
}

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& c : result) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return result;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  while (true) {
    const size_t end = text.find(separator);
    parts.push_back(trim(text.substr(0, end)));
    if (end == std::string_view::npos) return parts;
    text.remove_prefix(end + 1);
  }
}

size_t edit_distance(std::string_view first, std::string_view second) {
  std::vector<std::vector<size_t>> cost(first.size() + 1, std::vector<size_t>(second.size() + 1));
  for (size_t i = 0; i <= first.size(); ++i) {
    for (size_t j = 0; j <= second.size(); ++j) {
      size_t& best = cost[i][j] = i + j;
      if (i == 0 || j == 0) continue;
      const size_t change = first[i - 1] == second[j - 1] ? 0 : 1;
      best = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1, cost[i - 1][j - 1] + change});
      if (i > 1 && j > 1 && first[i - 1] == second[j - 2] && first[i - 2] == second[j - 1]) {
        best = std::min(best, cost[i - 2][j - 2] + 1);
      }
    }
  }
  return cost.back().back();
}

std::optional<uint32_t> parse_number(std::string_view digits, int base) {
  uint32_t value = 0;
  const auto [stop, error] =
      std::from_chars(digits.data(), digits.data() + digits.size(), value, base);
  if (error != std::errc() || stop != digits.data() + digits.size()) return std::nullopt;
  return value;
}

}  // namespace softwarp
