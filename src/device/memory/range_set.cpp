#include "device/memory/range_set.h"

#include <algorithm>
#include <iterator>

#include "support/align.h"

namespace softwarp::device {

RangeSet::Position RangeSet::first_ending_after(uint64_t address) const {
  const auto next = ends_.upper_bound(address);
  return next != ends_.begin() && std::prev(next)->second > address ? std::prev(next) : next;
}

void RangeSet::insert(Range range) {
  if (range.begin >= range.end) return;
  ends_.emplace(range.begin, range.end);
  by_size_.emplace(range.size(), range.begin);
  bytes_ += range.size();
}

RangeSet::Position RangeSet::erase(Position position) {
  const uint64_t size = position->second - position->first;
  by_size_.erase({size, position->first});
  bytes_ -= size;
  return ends_.erase(position);
}

void RangeSet::add(Range range) {
  if (range.begin >= range.end) return;
  auto next = first_ending_after(range.begin == 0 ? 0 : range.begin - 1);
  while (next != ends_.end() && next->first <= range.end) {
    range = {std::min(range.begin, next->first), std::max(range.end, next->second)};
    next = erase(next);
  }
  insert(range);
}

void RangeSet::remove(Range range) {
  if (range.begin >= range.end) return;
  auto next = first_ending_after(range.begin);
  while (next != ends_.end() && next->first < range.end) {
    const Range old{next->first, next->second};
    next = erase(next);
    insert({old.begin, range.begin});
    insert({range.end, old.end});
  }
}

std::optional<Range> RangeSet::take(uint64_t size, uint64_t alignment) {
  // The closest fit may lose too much to alignment; one with room for any padding cannot.
  for (const uint64_t least : {size, size + alignment - 1}) {
    const auto found = by_size_.lower_bound({least, 0});
    if (found == by_size_.end()) break;
    const auto [available, begin] = *found;
    const uint64_t start = align_up(begin, alignment);
    if (start - begin + size > available) continue;
    remove({start, start + size});
    return Range{start, start + size};
  }
  return std::nullopt;
}

std::optional<Range> RangeSet::around(uint64_t address) const {
  const auto found = first_ending_after(address);
  if (found == ends_.end() || found->first > address) return std::nullopt;
  return Range{found->first, found->second};
}

bool RangeSet::contains(Range range) const {
  const auto found = around(range.begin);
  return found && found->end >= range.end;
}

}  // namespace softwarp::device
