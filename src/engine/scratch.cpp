#include "engine/scratch.h"

#include <sys/mman.h>

#include <algorithm>
#include <vector>

#include "support/error.h"

namespace softwarp::engine {
namespace {

/// A cooperative launch has a piece for every block at once.
constexpr size_t kMaxBytesKept = size_t{64} << 20;

void unmap(std::span<std::byte> pages) { munmap(pages.data(), pages.size()); }

struct Spares {
  ~Spares() { std::ranges::for_each(pieces, unmap); }
  std::vector<std::span<std::byte>> pieces;
  size_t bytes = 0;
};

thread_local Spares spares;

}  // namespace

Scratch::Scratch(size_t bytes) {
  while (!spares.pieces.empty()) {
    pages_ = spares.pieces.back();
    spares.pieces.pop_back();
    spares.bytes -= pages_.size();
    if (pages_.size() >= bytes) return;
    unmap(pages_);
  }
  void* address = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (address == MAP_FAILED) {
    throw Error(Status::OutOfMemory, "the host has no room for a block's {} bytes", bytes);
  }
  pages_ = {static_cast<std::byte*>(address), bytes};
}

Scratch::~Scratch() {
  if (spares.bytes + pages_.size() > kMaxBytesKept) {
    unmap(pages_);
    return;
  }
  spares.pieces.push_back(pages_);
  spares.bytes += pages_.size();
}

}  // namespace softwarp::engine
