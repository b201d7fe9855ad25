#include "device/streams/dry_memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "device/base/listener.h"
#include "device/memory/host_pages.h"
#include "device/memory/process_memory.h"
#include "support/align.h"
#include "support/device_address.h"

namespace softwarp::device {
namespace {

/// Any host memory counts as Pinned, pageable memory included.
MemoryKind kind_at(uint64_t address) {
  const auto allocation = process_memory().space().find(address);
  return !allocation || allocation->on_host() ? MemoryKind::Pinned : allocation->kind;
}

uint64_t row_address(const Placement& placement, const Extent& extent, uint64_t row) {
  return placement.address + row / extent.height * placement.slice_pitch +
         row % extent.height * placement.pitch;
}

Range range_of(const Placement& placement, const Extent& extent) {
  return {placement.address, placement.address + placement.span(extent)};
}

/// Gives whole pages back instead of writing them, where that makes them read as zeros: MADV_FREE
/// accepts private anonymous memory alone.
void clear_host(Range range) {
  const Range pages{align_up(range.begin, page_size()), range.end - range.end % page_size()};
  if (pages.begin < pages.end && madvise(host_pointer(pages.begin), pages.size(), MADV_FREE) == 0 &&
      madvise(host_pointer(pages.begin), pages.size(), MADV_DONTNEED) == 0) {
    std::memset(host_pointer(range.begin), 0, pages.begin - range.begin);
    range.begin = pages.end;
  }
  std::memset(host_pointer(range.begin), 0, range.size());
}

/// Calls visit(page, offset in it, bytes before it, size) for each page that the bytes touch.
template <uint64_t Page, class Visit>
void for_each_page(uint64_t address, uint64_t size, Visit visit) {
  for (uint64_t done = 0; done < size;) {
    const uint64_t offset = (address + done) % Page;
    const uint64_t part = std::min(size - done, Page - offset);
    visit(address + done - offset, offset, done, part);
    done += part;
  }
}

}  // namespace

void DryMemory::run(const Copy& copy) {
  const MemoryKind from = kind_at(copy.source.address);
  const MemoryKind to = kind_at(copy.destination.address);
  const Extent& extent = copy.extent;
  if (extent.empty() || (from == MemoryKind::Pinned && to == MemoryKind::Pinned)) return copy.run();
  if (extent.bytes() > kLargestKept) return skip_copy(copy);

  const std::scoped_lock lock(mutex_);
  std::vector<std::byte> bytes(extent.width);
  bool all_real = true;
  for (uint64_t row = 0; row < extent.height * extent.depth; ++row) {
    const uint64_t source = row_address(copy.source, extent, row);
    const uint64_t destination = row_address(copy.destination, extent, row);
    bool real = from != MemoryKind::Managed || !skipped_;
    if (from == MemoryKind::Device) {
      real = read(source, bytes.data(), bytes.size());
    } else {
      std::memcpy(bytes.data(), host_pointer(source), bytes.size());
    }
    if (to == MemoryKind::Device) {
      write(destination, bytes.data(), bytes.size(), real);
    } else {
      std::memcpy(host_pointer(destination), bytes.data(), bytes.size());
    }
    all_real &= real;
  }
  if (!all_real && to != MemoryKind::Device) notify(&Listener::read_back);
}

void DryMemory::skip_copy(const Copy& copy) {
  const Range target = range_of(copy.destination, copy.extent);
  if (kind_at(target.begin) == MemoryKind::Device) {
    const std::scoped_lock lock(mutex_);
    return forget(target);
  }
  if (target.size() == copy.extent.bytes()) {
    clear_host(target);
  } else {
    Fill{copy.destination, copy.extent}.run();
  }
  if (kind_at(copy.source.address) != MemoryKind::Pinned) notify(&Listener::read_back);
}

void DryMemory::run(const Fill& fill) {
  const MemoryKind kind = kind_at(fill.destination.address);
  const Extent& extent = fill.extent;
  const bool large = extent.bytes() > kLargestKept;
  if (extent.empty() || kind == MemoryKind::Pinned || (kind == MemoryKind::Managed && !large)) {
    return fill.run();
  }
  const std::scoped_lock lock(mutex_);
  if (large) {
    const Range target = range_of(fill.destination, extent);
    forget(target);
    if (target.size() != extent.bytes()) return;
    if (kind == MemoryKind::Managed) clear_host(target);
    if (fill.value == 0) known_.add(target);
    return;
  }
  std::vector<std::byte> bytes(extent.width);
  Fill{{device::to_address(bytes.data())}, {extent.width}, fill.value, fill.element_bytes}.run();
  for (uint64_t row = 0; row < extent.height * extent.depth; ++row) {
    write(row_address(fill.destination, extent, row), bytes.data(), bytes.size(), true);
  }
}

void DryMemory::run(const StreamMemOps& words) {
  for (const CUstreamBatchMemOpParams& step : words.operations) {
    const auto& word = step.writeValue;
    if (step.operation == CU_STREAM_MEM_OP_WRITE_VALUE_32) {
      run(Copy{{word.address}, {device::to_address(&word.value)}, {sizeof word.value}});
    } else if (step.operation == CU_STREAM_MEM_OP_WRITE_VALUE_64) {
      run(Copy{{word.address}, {device::to_address(&word.value64)}, {sizeof word.value64}});
    }
  }
}

bool DryMemory::read_known(uint64_t address, std::span<std::byte> bytes) {
  if (bytes.empty()) return true;
  if (kind_at(address) != MemoryKind::Device) return false;
  const std::scoped_lock lock(mutex_);
  return read(address, bytes.data(), bytes.size());
}

void DryMemory::invalidate(Range range) {
  const std::scoped_lock lock(mutex_);
  forget(range);
}

void DryMemory::skip() {
  const std::scoped_lock lock(mutex_);
  forget_all();
}

void DryMemory::forget_all() {
  skipped_ = true;
  pages_.clear();
  known_ = {};
}

void DryMemory::forget(Range range) {
  skipped_ = true;
  known_.remove(range);
  auto page = pages_.lower_bound(range.begin - range.begin % kPage);
  for (; page != pages_.end() && page->first < range.end; ++page) {
    const uint64_t begin = std::max(range.begin, page->first);
    const uint64_t end = std::min(range.end, page->first + kPage);
    std::memset(&page->second[begin - page->first], 0, end - begin);
  }
}

bool DryMemory::read(uint64_t address, std::byte* bytes, uint64_t size) {
  for_each_page<kPage>(address, size,
                       [&](uint64_t page, uint64_t offset, uint64_t done, uint64_t part) {
                         if (const auto found = pages_.find(page); found != pages_.end()) {
                           std::memcpy(bytes + done, &found->second[offset], part);
                         } else if (skipped_) {
                           std::memset(bytes + done, 0, part);
                         } else {
                           std::memcpy(bytes + done, host_pointer(page + offset), part);
                         }
                       });
  return !skipped_ || known_.contains({address, address + size});
}

void DryMemory::write(uint64_t address, const std::byte* bytes, uint64_t size, bool real) {
  if (pages_.size() >= kMaxPages) forget_all();
  for_each_page<kPage>(address, size,
                       [&](uint64_t page, uint64_t offset, uint64_t done, uint64_t part) {
                         const auto [entry, fresh] = pages_.try_emplace(page);
                         if (fresh && !skipped_)
                           std::memcpy(entry->second.data(), host_pointer(page), kPage);
                         std::memcpy(&entry->second[offset], bytes + done, part);
                       });
  if (real) {
    known_.add({address, address + size});
  } else {
    known_.remove({address, address + size});
  }
}

}  // namespace softwarp::device
