#include "observe/trace/json_string.h"

#include <nlohmann/json.hpp>

#include "support/text.h"

namespace softwarp::observe::trace {

using nlohmann::json;

std::string escape_json(std::string_view text) {
  for (size_t limit = kMaxEscapedBytes;;) {
    const std::string_view kept = utf8_prefix(text, limit);
    std::string escaped = json(kept).dump(-1, ' ', false, json::error_handler_t::replace);
    escaped.pop_back();
    escaped.erase(0, 1);
    if (escaped.size() <= kMaxEscapedBytes) return kept == text ? escaped : escaped + "...";
    limit = kept.size() * kMaxEscapedBytes / escaped.size();
  }
}

std::string unescape_json(std::string_view text) {
  const json value = json::parse(std::string("\"").append(text).append("\""), nullptr, false);
  return value.is_string() ? value.get<std::string>() : std::string(text);
}

}  // namespace softwarp::observe::trace
