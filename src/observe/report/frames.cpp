#include "observe/report/frames.h"

#include <algorithm>
#include <array>

#include "support/text.h"

namespace softwarp::observe {
namespace {

constexpr size_t kNone = std::string_view::npos;
constexpr auto kLinks = std::to_array<std::string_view>(
    {", called by ", ", inlined at ", ", launched by ", ", freed by "});

Frame read_frame(std::string_view text) {
  constexpr std::string_view kAt = " at ";
  const size_t colon = text.rfind(':');
  const std::string_view tail = colon == kNone ? "" : text.substr(colon + 1);
  const auto line = parse_number(tail.substr(0, tail.find_first_of(" ,;)")));
  if (!line) return {text.substr(0, std::min(text.rfind(kAt), text.rfind(" in "))), {}};
  text = text.substr(0, colon);
  const size_t at = text.rfind(kAt);
  if (at == kNone) return {{}, text, *line};
  return {text.substr(0, at), text.substr(at + kAt.size()), *line};
}

}  // namespace

std::vector<Frame> frames_in(std::string_view text) {
  std::vector<Frame> frames;
  while (!text.empty()) {
    size_t end = text.size();
    size_t next = end;
    for (const std::string_view link : kLinks) {
      if (const size_t found = text.find(link); found < end) {
        end = found;
        next = found + link.size();
      }
    }
    frames.push_back(read_frame(text.substr(0, end)));
    text.remove_prefix(next);
  }
  return frames;
}

}  // namespace softwarp::observe
