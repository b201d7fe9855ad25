#include "ptx/lower/source_locations.h"

#include <fmt/core.h>

#include "ptx/image/line_table.h"

namespace softwarp::ptx {
namespace {

constexpr std::string_view kLink = ", inlined at ";
/// A longer chain of callers keeps its two ends.
constexpr size_t kLongestCallers = 240;

}  // namespace

void SourceLocations::begin_function() {
  latest_.clear();
  current_ = 0;
}

void SourceLocations::move_to(const Statement& location) {
  const auto& files = units_.files(location.position);
  const auto file = files.find(location.point[0]);
  if (file == files.end() || location.point[1] == 0) return;
  const std::string_view path = file->second;
  std::string text = fmt::format("{}:{}", path.substr(path.rfind('/') + 1), location.point[1]);
  if (const auto caller = latest_.find(location.caller); caller != latest_.end()) {
    std::string_view callers = texts_[caller->second];
    if (const size_t last = callers.rfind(kLink);
        callers.size() > kLongestCallers && last != std::string_view::npos) {
      callers.remove_prefix(last + kLink.size());
    }
    text.append(kLink).append(callers);
  }
  latest_[location.point] = current_ = number_of(std::move(text));
}

uint32_t SourceLocations::of(Position statement, std::string_view function,
                             std::string_view kernel) {
  if (current_ != 0 || statement.source == nullptr || !statement.source->lines) return current_;
  // ptxas may have inlined the function.
  std::string text = statement.source->lines->find(function, statement.line);
  if (text.empty()) text = statement.source->lines->find(kernel, statement.line);
  return text.empty() ? 0 : number_of(std::move(text));
}

uint32_t SourceLocations::number_of(std::string text) {
  const auto [entry, is_new] = numbers_.try_emplace(text, texts_.size());
  if (is_new) texts_.push_back(std::move(text));
  return entry->second;
}

}  // namespace softwarp::ptx
