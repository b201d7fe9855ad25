#include "device/memory/guarded_pages.h"

#include <sys/mman.h>

#include <mutex>
#include <utility>

#include "device/memory/allocation.h"
#include "device/memory/host_pages.h"
#include "support/device_address.h"

namespace softwarp::device {
namespace {

constinit std::mutex window_mutex;
constinit uint64_t window_used = 0;
void (*prepare_guard)() = nullptr;

uint64_t map_near(uint64_t hint, uint64_t bytes, int sharing) {
  void* const start = mmap(to_pointer(hint), bytes, PROT_READ | PROT_WRITE,
                           sharing | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return start == MAP_FAILED ? 0 : to_address(start);
}

/// Unlike MAP_FIXED_NOREPLACE, this works under the sanitizers, Valgrind and old kernels.
bool map_exactly(uint64_t address, uint64_t bytes, int sharing) {
  const uint64_t start = map_near(address, bytes, sharing);
  if (start != 0 && start != address) munmap(to_pointer(start), bytes);
  return start == address;
}

bool map_mirrored(uint64_t address, uint64_t bytes) {
  if (!map_exactly(address, bytes, MAP_PRIVATE)) return false;
  if (map_exactly(host_address(address), bytes, MAP_SHARED)) {
    expect_shared_pages();
    // With an old size of 0, mremap() maps shared pages a second time.
    if (mremap(host_pointer(address), 0, bytes, MREMAP_MAYMOVE | MREMAP_FIXED,
               to_pointer(address)) != MAP_FAILED) {
      return true;
    }
    munmap(host_pointer(address), bytes);
  }
  munmap(to_pointer(address), bytes);
  return false;
}

}  // namespace

uint64_t map_pages(uint64_t bytes, HostView view) {
  const std::scoped_lock lock(window_mutex);
  const uint64_t address = kDeviceWindow + window_used;
  const bool guarded =
      view != HostView::Direct && bytes <= kWindowBytes - window_used &&
      (view == HostView::Hidden ? map_exactly(host_address(address), bytes, MAP_PRIVATE)
                                : map_mirrored(address, bytes));
  if (!guarded) return map_near(0, bytes, MAP_PRIVATE);
  window_used += bytes;
  if (prepare_guard != nullptr) std::exchange(prepare_guard, nullptr)();
  return address;
}

void unmap_pages(uint64_t address, uint64_t bytes, HostView view) {
  munmap(host_pointer(address), bytes);
  if (view == HostView::Mirrored && in_device_window(address)) munmap(to_pointer(address), bytes);
}

void before_first_guarded_page(void (*prepare)()) { prepare_guard = prepare; }

}  // namespace softwarp::device
