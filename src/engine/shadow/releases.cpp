#include "engine/shadow/releases.h"

#include <algorithm>
#include <iterator>
#include <mutex>

namespace softwarp::engine {
namespace {

/// A set with more ranges takes in the tickets between its oldest ones.
constexpr size_t kMaxRanges = 32;

}  // namespace

bool Tickets::contains(Ticket ticket) const {
  if (!ranges_) return false;
  const auto range = std::ranges::lower_bound(*ranges_, ticket, {}, &Range::last);
  return range != ranges_->end() && range->first <= ticket;
}

void Tickets::add(Ticket ticket) {
  Tickets one;
  one.ranges_ = std::make_shared<const Ranges>(1, Range{ticket, ticket});
  join(one);
}

void Tickets::join(const Tickets& other) {
  if (other.empty() || is_same(other)) return;
  if (empty()) {
    *this = other;
    return;
  }
  std::array<Range, 2 * kMaxRanges> all;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  Range* const end =
      std::ranges::merge(*ranges_, *other.ranges_, all.data(), {}, &Range::first, &Range::first)
          .out;
  Range* last = all.data();
  for (const Range* next = last + 1; next != end; ++next) {
    if (next->first > last->last + 1) *++last = *next;
    last->last = std::max(last->last, next->last);
  }
  Range* first = last + 1 - std::min<size_t>(last + 1 - all.data(), kMaxRanges);
  first->first = all[0].first;
  const auto equals = [&](const Ranges& ranges) {
    return std::equal(first, last + 1, ranges.begin(), ranges.end());
  };
  if (equals(*other.ranges_)) {
    *this = other;
  } else if (!equals(*ranges_)) {
    ranges_ = std::make_shared<const Ranges>(first, last + 1);
  }
}

void Releases::release(uint64_t address, const Tickets& tickets, const Operation& kernel) {
  Slot& slot = slot_of(address);
  const std::scoped_lock lock(slot.lock);
  // What a finished kernel left is of no use to anyone who could still read this write.
  if (slot.time != kernel.time && kernel.clock[slot.timeline] >= slot.time) slot.tickets = {};
  slot.tickets.join(tickets);
  slot.timeline = kernel.timeline;
  slot.time = kernel.time;
  slot.address = address;
  slot.is_used = true;
}

void Releases::acquire(uint64_t address, Tickets& tickets, const Operation& kernel) {
  Slot& slot = slot_of(address);
  if (!slot.is_used) return;
  const std::scoped_lock lock(slot.lock);
  if (slot.time == kernel.time) return tickets.join(slot.tickets);
  if (kernel.clock[slot.timeline] >= slot.time) return;
  tickets.join(slot.tickets);
  if (slot.address == address && kernel.polls) excuse_until(slot.time);
}

void Releases::excuse_until(uint64_t time) {
  uint64_t seen = excused_until_;
  while (seen < time && !excused_until_.compare_exchange_weak(seen, time)) {
  }
}

}  // namespace softwarp::engine
