#include "device/memory/context_overhead.h"

#include <algorithm>

#include "device/memory/address_space.h"
#include "support/align.h"
#include "support/error.h"

namespace softwarp::device {
namespace {

constexpr uint32_t kDefaultStackBytes = 1024;
// Programming Guide, "Technical Specifications": the most local memory that a thread can have.
constexpr uint32_t kMaxStackBytes = 512 << 10;

}  // namespace

ContextOverhead::ContextOverhead(AddressSpace& space, int device)
    : space_(space), device_(device), stack_bytes_(kDefaultStackBytes) {
  space_.charge(device_, cost(stack_bytes_));
}

ContextOverhead::~ContextOverhead() { space_.refund(device_, cost(stack_bytes_)); }

uint64_t ContextOverhead::cost(uint32_t stack_bytes) const {
  const machine::Profile& profile = space_.card(device_).profile;
  // The profile's figure includes the default stacks.
  const uint64_t threads =
      uint64_t{profile.multiprocessors} * profile.max_threads_per_multiprocessor;
  const uint64_t bytes = profile.context_bytes + threads * stack_bytes;
  return bytes - std::min(bytes, threads * kDefaultStackBytes);
}

void ContextOverhead::resize(uint64_t bytes) {
  require(bytes <= kMaxStackBytes, "a stack of {} bytes exceeds the limit of {} per thread", bytes,
          kMaxStackBytes);
  const auto wanted = static_cast<uint32_t>(align_up(bytes, 16));
  const uint64_t before = cost(stack_bytes_);
  const uint64_t after = cost(wanted);
  if (after > before) {
    space_.charge(device_, after - before);
  } else {
    space_.refund(device_, before - after);
  }
  stack_bytes_ = wanted;
}

void ContextOverhead::set_stack(uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  resize(bytes);
}

void ContextOverhead::grow_stack(uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (bytes > stack_bytes_) resize(bytes);
}

}  // namespace softwarp::device
