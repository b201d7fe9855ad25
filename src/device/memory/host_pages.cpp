#include "device/memory/host_pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include "device/memory/allocation.h"
#include "support/align.h"

namespace softwarp::device {
namespace {

// From Linux 5.14; older C libraries lack the names.
constexpr int kPopulateRead = 22;
constexpr int kPopulateWrite = 23;

}  // namespace

uint64_t page_size() {
  static const auto size = static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
  return size;
}

uint64_t host_memory_bytes() {
  return static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * page_size();
}

Range enclosing_pages(Range range) {
  return {range.begin - range.begin % page_size(), align_up(range.end, page_size())};
}

bool is_mapped(uint64_t address, uint64_t size) {
  constexpr uint64_t kBeyondUserSpace = uint64_t{1} << 62;
  if (address == 0 || address >= kBeyondUserSpace || size >= kBeyondUserSpace) return false;
  const Range pages = enclosing_pages({address, address + size});
  // MS_ASYNC does nothing on Linux but look the mappings up.
  return msync(to_pointer(pages.begin), pages.size(), MS_ASYNC) == 0;
}

bool populate(uint64_t address, uint64_t size, bool writable) {
  if (!is_mapped(address, size)) return false;
  const Range pages = enclosing_pages({address, address + size});
  const int advice = writable ? kPopulateWrite : kPopulateRead;
  const bool known_advice = madvise(to_pointer(pages.begin), 0, advice) == 0;
  return !known_advice || madvise(to_pointer(pages.begin), pages.size(), advice) == 0;
}

}  // namespace softwarp::device
