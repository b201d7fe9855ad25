#include "engine/jit/pages.h"

#include <sys/mman.h>

#include "support/descriptor.h"
#include "support/error.h"

namespace softwarp::engine::jit {

Pages::Pages(size_t size, int protection, int flags, int descriptor)
    : data_(static_cast<std::byte*>(mmap(nullptr, size, protection, flags, descriptor, 0))),
      size_(size) {
  if (data_ == MAP_FAILED) {
    throw Error(Status::OutOfMemory, "cannot map {} bytes: {}", size, system_reason());
  }
}

Pages::~Pages() { munmap(data_, size_); }

}  // namespace softwarp::engine::jit
