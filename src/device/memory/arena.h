#pragma once

#include <cstdint>
#include <vector>

#include "device/memory/guarded_pages.h"
#include "device/memory/range_set.h"

namespace softwarp::device {

/// Hands out blocks of address space that it reserves on demand and keeps mapped. Only the pages
/// that are touched take host memory. Not thread-safe.
class Arena {
 public:
  struct Options {
    bool huge_pages = false;
    bool inherited = false;  ///< Whether a forked child sees the memory.
    HostView view = HostView::Hidden;
  };

  /// How many freed bytes stay resident, so that a loop of malloc and free makes no system call.
  static constexpr uint64_t kRetainedBytes = uint64_t{32} << 20;

  explicit Arena(Options options) : options_(options) {}
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena();

  /// Throws OutOfMemory if the host has no address space left.
  [[nodiscard]] Range allocate(uint64_t size, uint64_t alignment);
  /// False unless all of `block` is free.
  [[nodiscard]] bool allocate_exactly(Range block);
  void free(Range block);

  /// Whether part of `range` is reserved here.
  [[nodiscard]] bool reserves(Range range) const;

 private:
  void reserve(uint64_t size);
  void return_pages();

  Options options_;
  std::vector<Range> mappings_;
  RangeSet free_;
  RangeSet resident_;  ///< The part of free_ that may still take host memory.
};

}  // namespace softwarp::device
