#include "device/memory/arena.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <system_error>

#include "device/memory/allocation.h"
#include "device/memory/host_pages.h"
#include "support/align.h"
#include "support/device_address.h"
#include "support/error.h"

namespace softwarp::device {
namespace {

constexpr uint64_t kFirstReservation = uint64_t{64} << 20;
constexpr uint64_t kLargestStep = uint64_t{16} << 30;
/// Mapped but never handed out, at each end: a vector load may reach past an allocation, and the
/// free ranges of two mappings must not merge.
constexpr uint64_t kMargin = uint64_t{2} << 20;

}  // namespace

Arena::~Arena() {
  for (const Range& mapping : mappings_) unmap_pages(mapping.begin, mapping.size(), options_.view);
}

Range Arena::allocate(uint64_t size, uint64_t alignment) {
  auto block = free_.take(size, alignment);
  while (!block) {
    reserve(size + (alignment > kMargin ? alignment : 0));
    block = free_.take(size, alignment);
  }
  resident_.remove(*block);
  return *block;
}

bool Arena::allocate_exactly(Range block) {
  if (!free_.contains(block)) return false;
  free_.remove(block);
  resident_.remove(block);
  return true;
}

void Arena::free(Range block) {
  free_.add(block);
  resident_.add(block);
  if (resident_.bytes() > kRetainedBytes) return_pages();
}

bool Arena::reserves(Range range) const {
  return std::ranges::any_of(mappings_, [&](const Range& mapping) {
    return range.begin < mapping.end && mapping.begin < range.end;
  });
}

void Arena::reserve(uint64_t size) {
  // Mappings are never unmapped, so they grow geometrically. That bounds their number, and the
  // address space wasted by a program that asks for a little more each time.
  const uint64_t step =
      mappings_.empty() ? kFirstReservation : 2 * (mappings_.back().size() - 3 * kMargin);
  uint64_t usable = std::max(std::bit_ceil(size), std::min(step, kLargestStep));
  usable = align_up(usable, kMargin);
  uint64_t start = map_pages(usable + 3 * kMargin, options_.view);
  if (start == 0) {
    usable = align_up(size, kMargin);
    start = map_pages(usable + 3 * kMargin, options_.view);
  }
  if (start == 0) {
    throw Error(Status::OutOfMemory,
                "the host will not reserve {} bytes of address space ({}); check `ulimit -v`, and "
                "that vm.overcommit_memory is not 2",
                size, std::generic_category().message(errno));
  }
  const Range mapping{start, start + usable + 3 * kMargin};
  const auto advise = [&](int advice) {
    madvise(host_pointer(start), mapping.size(), advice);
    if (options_.view == HostView::Mirrored) madvise(to_pointer(start), mapping.size(), advice);
  };
  advise(options_.huge_pages ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
  if (!options_.inherited) {
    // A child cannot use the device. Sharing these pages with it would make the parent copy each
    // one at its next write, and split the huge ones.
    advise(MADV_DONTFORK);
    advise(MADV_DONTDUMP);
  }
  mappings_.push_back(mapping);
  const uint64_t first = align_up(mapping.begin + kMargin, kMargin);
  free_.add({first, first + usable});
}

void Arena::return_pages() {
  const uint64_t page = page_size();
  for (const auto& [begin, end] : resident_.ranges()) {
    // A partial page at either end is discarded too, unless a live block shares it.
    Range pages = enclosing_pages({begin, end});
    if (!free_.contains({pages.begin, end})) pages.begin += page;
    if (!free_.contains({begin, pages.end})) pages.end -= page;
    if (pages.begin < pages.end) discard(pages);
  }
  resident_ = {};
}

}  // namespace softwarp::device
