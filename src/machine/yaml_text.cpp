#include "machine/yaml_text.h"

#include <utf8.h>

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <vector>

namespace softwarp::machine::yaml {
namespace {

constexpr uint32_t kByteOrderMark = 0xfeff;

std::vector<uint32_t> code_units(std::string_view bytes, size_t width, bool big_endian) {
  std::vector<uint32_t> units(bytes.size() / width);
  for (size_t i = 0; i < units.size() * width; ++i) {
    const size_t place = big_endian ? width - 1 - i % width : i % width;
    units[i / width] |= uint32_t{static_cast<unsigned char>(bytes[i])} << 8 * place;
  }
  return units;
}

/// YAML 1.2, section 5.2: the first character is a byte order mark or ASCII, which tells the
/// encoding. The result may still hold invalid bytes.
std::string to_utf8(std::string_view bytes) {
  for (const size_t width : {4, 2}) {
    for (const bool big_endian : {false, true}) {
      const auto first = code_units(bytes.substr(0, width), width, big_endian);
      if (first.empty() || (first[0] != kByteOrderMark && first[0] >= 0x80)) continue;
      const auto units = code_units(bytes, width, big_endian);
      std::string text;
      try {
        width == 2 ? utf8::utf16to8(units.begin(), units.end(), std::back_inserter(text))
                   : utf8::utf32to8(units.begin(), units.end(), std::back_inserter(text));
      } catch (const utf8::exception&) {
        text += "\xef\xbf\xbf";  // U+FFFF, which libyaml refuses, on the line of the fault.
      }
      return text;
    }
  }
  return std::string(bytes);
}

void untab_empty_lines(std::string& text) {
  for (size_t start = 0; start < text.size();) {
    const size_t first = std::min(text.find_first_not_of(" \t", start), text.size());
    if (first == text.size() || text[first] == '#' || text[first] == '\r' || text[first] == '\n') {
      std::fill_n(&text[start], first - start, ' ');
    }
    start = std::min(text.find_first_of("\r\n", first), text.size()) + 1;
  }
}

}  // namespace

std::string normalized_text(std::string_view bytes) {
  std::string text = to_utf8(bytes);
  untab_empty_lines(text);
  const auto is_control = [](unsigned char c) {
    return (c < ' ' && c != '\t' && c != '\n' && c != '\r') || c == 0x7f;
  };
  std::ranges::replace_if(text, is_control, '\xff');
  std::string valid;
  utf8::replace_invalid(text.begin(), text.end(), std::back_inserter(valid));
  return valid;
}

}  // namespace softwarp::machine::yaml
