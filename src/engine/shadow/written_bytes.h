#pragma once

#include <atomic>
#include <cstdint>

namespace softwarp::engine {

/// A bit for each byte of an allocation, which says whether it has been written. Thread-safe.
class WrittenBytes {
 public:
  explicit WrittenBytes(uint64_t size) : size_(size) {}
  WrittenBytes(const WrittenBytes&) = delete;
  WrittenBytes& operator=(const WrittenBytes&) = delete;
  ~WrittenBytes();

  /// True once all of it has been written in one piece, after which the bits are not updated.
  [[nodiscard]] bool complete() const { return complete_.load(std::memory_order_relaxed); }

  void add(uint64_t offset, uint64_t bytes);
  [[nodiscard]] bool any(uint64_t offset, uint64_t bytes) const;
  [[nodiscard]] bool all(uint64_t offset, uint64_t bytes) const;

  /// The offset of the first byte in the range that has not been written. There must be one.
  [[nodiscard]] uint64_t first_unwritten(uint64_t offset, uint64_t bytes) const;
  /// For a copy: adds the bytes that are written in `source`.
  void add_from(uint64_t offset, const WrittenBytes& source, uint64_t source_offset,
                uint64_t bytes);

 private:
  /// Calls `visit(word, bits of the range in it)` until that returns false, and says if none did.
  template <class Visit>
  bool each_word(uint64_t offset, uint64_t bytes, Visit visit) const;

  uint64_t size_;
  /// Null until a part is written. From calloc, so that a large one takes only the pages that are
  /// touched.
  std::atomic<uint64_t*> words_ = nullptr;
  std::atomic<bool> complete_ = false;
};

}  // namespace softwarp::engine
