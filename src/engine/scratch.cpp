#include "engine/scratch.h"

#include <sys/mman.h>

#include <utility>

#include "support/error.h"

namespace softwarp::engine {
namespace {

constexpr size_t kLargestKept = size_t{16} << 20;

void unmap(std::span<std::byte> pages) {
  if (!pages.empty()) munmap(pages.data(), pages.size());
}

struct Spare {
  ~Spare() { unmap(pages); }
  std::span<std::byte> pages;
};

thread_local Spare spare;

}  // namespace

Scratch::Scratch(size_t bytes) {
  if (spare.pages.size() >= bytes) {
    std::swap(pages_, spare.pages);
    return;
  }
  void* address = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (address == MAP_FAILED) {
    throw Error(Status::OutOfMemory, "the host has no room for a block's {} bytes", bytes);
  }
  pages_ = {static_cast<std::byte*>(address), bytes};
}

Scratch::~Scratch() {
  if (pages_.size() > spare.pages.size() && pages_.size() <= kLargestKept) {
    std::swap(pages_, spare.pages);
  }
  unmap(pages_);
}

}  // namespace softwarp::engine
