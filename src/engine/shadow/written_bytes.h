#pragma once

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <memory>

namespace softwarp::engine {

/// A bit for each byte of an allocation, which says whether it has been written. Thread-safe.
class WrittenBytes {
 public:
  explicit WrittenBytes(uint64_t size);

  /// True once all of it has been written in one piece, after which the bits are not updated.
  [[nodiscard]] bool complete() const { return complete_.load(std::memory_order_relaxed); }

  void add(uint64_t offset, uint64_t bytes);
  [[nodiscard]] bool any(uint64_t offset, uint64_t bytes) const;
  [[nodiscard]] bool all(uint64_t offset, uint64_t bytes) const;

  /// For a copy: adds the bytes that are written in `source`.
  void add_from(uint64_t offset, const WrittenBytes& source, uint64_t source_offset,
                uint64_t bytes);

 private:
  /// Calls `visit(word, bits of the range in it)` until that returns false, and says if none did.
  template <class Visit>
  bool each_word(uint64_t offset, uint64_t bytes, Visit visit) const;

  uint64_t size_;
  /// From calloc, so that a large one takes only the pages that are touched.
  std::unique_ptr<uint64_t, decltype(&std::free)> words_;
  std::atomic<bool> complete_;
};

}  // namespace softwarp::engine
