#include "device/memory/managed_advice.h"

#include "device/memory/host_pages.h"

namespace softwarp::device {
namespace {

void mark(RangeSet& pages, Range range, bool set) {
  if (set) {
    pages.add(enclosing_pages(range));
  } else {
    pages.remove(enclosing_pages(range));
  }
}

void assign(std::map<Location, RangeSet>& pages, Range range, std::optional<Location> location) {
  for (auto& entry : pages) mark(entry.second, range, false);
  if (location) mark(pages[*location], range, true);
}

}  // namespace

void ManagedAdvice::set_read_mostly(Range range, bool set) {
  const std::scoped_lock lock(mutex_);
  mark(read_mostly_, range, set);
}

void ManagedAdvice::set_preferred(Range range, std::optional<Location> location) {
  const std::scoped_lock lock(mutex_);
  assign(preferred_, range, location);
}

void ManagedAdvice::set_accessed_by(Range range, Location location, bool set) {
  const std::scoped_lock lock(mutex_);
  mark(accessed_by_[location], range, set);
}

void ManagedAdvice::set_prefetched(Range range, Location location) {
  const std::scoped_lock lock(mutex_);
  assign(prefetched_, range, location);
}

ManagedAdvice::Summary ManagedAdvice::summarize(Range range) const {
  const std::scoped_lock lock(mutex_);
  Summary summary;
  summary.read_mostly = read_mostly_.contains(range);
  for (const auto& [location, pages] : preferred_) {
    if (pages.contains(range)) summary.preferred = location;
  }
  for (const auto& [location, pages] : prefetched_) {
    if (pages.contains(range)) summary.last_prefetch = location;
  }
  for (const auto& [location, pages] : accessed_by_) {
    if (pages.contains(range)) summary.accessed_by.push_back(location);
  }
  return summary;
}

}  // namespace softwarp::device
