#include "device/memory/heap.h"

#include <algorithm>

#include "device/base/checked_run.h"
#include "device/memory/context_memory.h"
#include "support/align.h"
#include "support/error.h"

namespace softwarp::device {
namespace {

constexpr uint64_t kAlignment = 16;

}  // namespace

uint64_t Heap::limit() const {
  const std::scoped_lock lock(mutex_);
  return limit_;
}

void Heap::set_limit(uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (in_use_ && bytes != limit_) {
    throw Error(Status::InvalidValue,
                "the heap's size is fixed once a kernel has called malloc; set it before that");
  }
  const uint64_t capacity = memory_.space().usage(memory_.device()).total;
  require(bytes <= capacity, Status::OutOfMemory, "a heap of {} bytes exceeds the card's {}", bytes,
          capacity);
  limit_ = bytes;
}

bool Heap::take_block() {
  try {
    const uint64_t address = memory_.allocate_internal(limit_);
    free_.add({address, address + limit_});
    in_use_ = true;
  } catch (const Error&) {
    return false;  // On a full card, malloc returns null like on a full heap.
  }
  return true;
}

uint64_t Heap::allocate(uint64_t size) {
  const std::scoped_lock lock(mutex_);
  size = std::max<uint64_t>(size, 1);
  if (size > limit_ || (!in_use_ && !take_block())) return 0;
  const uint64_t gap = checked_run() ? kAlignment : 0;
  const auto block = free_.take(align_up(size, kAlignment) + gap, kAlignment);
  if (!block) return 0;
  sizes_.emplace(block->begin, block->size());
  return block->begin;
}

bool Heap::free(uint64_t address) {
  const std::scoped_lock lock(mutex_);
  const auto block = sizes_.extract(address);
  if (!block) return false;
  free_.add({address, address + block.mapped()});
  return true;
}

}  // namespace softwarp::device
