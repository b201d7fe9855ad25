#include "ptx/image/bytes.h"

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <memory>

namespace softwarp::ptx {

Bytes readable_from(const void* address) {
  const auto close = [](FILE* file) { std::fclose(file); };
  const std::unique_ptr<FILE, decltype(close)> maps(std::fopen("/proc/self/maps", "re"), close);
  if (!maps) throw Error(Status::Unknown, "cannot read /proc/self/maps; is /proc mounted?");

  // Lines read "BEGIN-END r..." and ascend, so `end` grows through adjacent readable mappings.
  const auto start = reinterpret_cast<uintptr_t>(address);
  uintptr_t end = start;
  char* line = nullptr;
  size_t capacity = 0;
  while (getline(&line, &capacity, maps.get()) > 0) {
    char* rest = nullptr;
    const uintptr_t first = std::strtoull(line, &rest, 16);
    const uintptr_t last = std::strtoull(rest + 1, &rest, 16);
    if (last <= end) continue;
    if (first > end || rest[1] != 'r') break;
    end = last;
  }
  std::free(line);
  return {static_cast<const std::byte*>(address), end - start};
}

}  // namespace softwarp::ptx
