#include "engine/pool/scratch.h"

#include <sys/mman.h>

#include <algorithm>
#include <mutex>
#include <thread>
#include <tuple>
#include <vector>

#include "engine/pool/workers.h"
#include "support/error.h"

namespace softwarp::engine {
namespace {

constexpr size_t kBytesKeptPerWorker = size_t{32} << 20;

class BufferPool {
 public:
  /// The smallest free buffer that is large enough, or an empty span. Among equals it prefers one
  /// that this thread released, which may still be in its cache.
  std::span<std::byte> take(size_t bytes) {
    const auto cost = [bytes, self = std::this_thread::get_id()](const Entry& entry) {
      return std::tuple(entry.pages.size() < bytes, entry.pages.size(), entry.last_user != self);
    };
    const std::scoped_lock lock(mutex_);
    const auto best = std::ranges::min_element(free_, {}, cost);
    if (best == free_.end() || best->pages.size() < bytes) return {};
    return remove(best);
  }

  void give_back(std::span<std::byte> pages) {
    const std::scoped_lock lock(mutex_);
    free_.push_back({pages, std::this_thread::get_id()});
    bytes_ += pages.size();
    while (bytes_ > capacity_) {
      const std::span<std::byte> oldest = remove(free_.begin());
      munmap(oldest.data(), oldest.size());
    }
  }

 private:
  struct Entry {
    std::span<std::byte> pages;
    std::thread::id last_user;
  };

  std::span<std::byte> remove(std::vector<Entry>::iterator entry) {
    const std::span<std::byte> pages = entry->pages;
    free_.erase(entry);
    bytes_ -= pages.size();
    return pages;
  }

  const size_t capacity_ = kBytesKeptPerWorker * worker_count();
  std::mutex mutex_;
  std::vector<Entry> free_;  // The oldest first.
  size_t bytes_ = 0;
};

BufferPool& pool() {
  // Never destroyed: streams may still be running while the process exits.
  static BufferPool& instance = *new BufferPool;
  return instance;
}

}  // namespace

Scratch::Scratch(size_t bytes) : pages_(pool().take(bytes)) {
  if (!pages_.empty()) return;
  void* address = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (address == MAP_FAILED) {
    throw Error(Status::OutOfMemory, "cannot map {} bytes of host memory for scratch space", bytes);
  }
  pages_ = {static_cast<std::byte*>(address), bytes};
}

Scratch::~Scratch() {
  if (!pages_.empty()) pool().give_back(pages_);
}

}  // namespace softwarp::engine
