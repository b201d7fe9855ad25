#include "observe/check/allocations.h"

#include <fmt/core.h>

#include <iterator>
#include <mutex>

namespace softwarp::observe {
namespace {

constexpr size_t kMostFreed = 16384;

}  // namespace

std::string TrackedAllocation::describe(uint64_t byte) const {
  std::string text = fmt::format("offset {} of {} bytes of {} at {:#x}",
                                 static_cast<int64_t>(byte - address), size, kind, address);
  const std::string site = release ? release->launched_at() : freed_at ? freed_at->text() : "";
  if (!site.empty()) text += ", freed by " + site;
  return text;
}

void Allocations::add(TrackedAllocation allocation) {
  const std::unique_lock lock(mutex_);
  auto first = entries_.upper_bound(allocation.address);
  if (first != entries_.begin() && std::prev(first)->second.holds(allocation.address)) --first;
  entries_.erase(first, entries_.upper_bound(allocation.address + allocation.size - 1));
  entries_.insert_or_assign(allocation.address, std::move(allocation));
}

void Allocations::free(uint64_t address, CallSite site) {
  const std::unique_lock lock(mutex_);
  const auto found = entries_.find(address);
  if (found == entries_.end()) return;
  found->second.freed_at = site;
  found->second.written.reset();
  freed_.push_back(address);
  if (freed_.size() <= kMostFreed) return;
  const auto oldest = entries_.find(freed_.front());
  if (oldest != entries_.end() && oldest->second.freed_at) entries_.erase(oldest);
  freed_.pop_front();
}

void Allocations::update(uint64_t address, const std::function<void(TrackedAllocation&)>& change) {
  const std::unique_lock lock(mutex_);
  const auto after = entries_.upper_bound(address);
  if (after == entries_.begin()) return;
  TrackedAllocation& before = std::prev(after)->second;
  if (before.holds(address) && !before.freed_at) change(before);
}

std::optional<TrackedAllocation> Allocations::find(uint64_t address, uint64_t reach) const {
  const std::shared_lock lock(mutex_);
  const auto after = entries_.upper_bound(address);
  const TrackedAllocation* closest = nullptr;
  if (after != entries_.end() && after->first - address <= reach) {
    closest = &after->second;
    reach = after->first - address;
  }
  if (after != entries_.begin()) {
    const TrackedAllocation& before = std::prev(after)->second;
    if (address - before.address < before.size + reach) closest = &before;
  }
  return closest != nullptr ? std::optional(*closest) : std::nullopt;
}

std::vector<TrackedAllocation> Allocations::leaks() const {
  const std::shared_lock lock(mutex_);
  std::vector<TrackedAllocation> live;
  for (const auto& [address, each] : entries_) {
    if (each.may_leak && !each.freed_at) live.push_back(each);
  }
  return live;
}

}  // namespace softwarp::observe
