#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <shared_mutex>
#include <string>
#include <vector>

#include "engine/launch/inspector.h"
#include "observe/check/call_site.h"

namespace softwarp::observe {

/// An allocation as the checker remembers it.
struct TrackedAllocation {
  uint64_t address = 0;
  uint64_t size = 0;
  const char* kind = "";  ///< "device memory"
  bool may_leak = false;  ///< Whether it is the program's to free.
  CallSite made_at{};
  std::string made_by{};  ///< In place of `made_at`, for a kernel's malloc.
  std::shared_ptr<engine::WrittenBytes> written{};
  std::optional<CallSite> freed_at{};
  bool is_heap = false;     ///< Kernels' mallocs lie in it.
  bool is_watched = false;  ///< Pinned or managed memory, which a HostWatch can protect.
  bool is_exported = false;
  /// Its cudaMallocAsync and its cudaFreeAsync.
  std::shared_ptr<const engine::Operation> allocation{};
  std::shared_ptr<const engine::Operation> release{};

  bool has_tensors = false;  ///< A caching allocator's segment, whose blocks are in Tensors.
  bool is_tensor = false;
  /// A tensor's life, in the times of operations.
  uint64_t born = 0;
  uint64_t died = UINT64_MAX;

  /// For work that was submitted at that time.
  [[nodiscard]] bool is_freed_for(uint64_t time) const { return freed_at || died < time; }

  [[nodiscard]] bool holds(uint64_t byte) const { return byte - address < size; }
  [[nodiscard]] std::string origin() const { return made_by.empty() ? made_at.text() : made_by; }
  /// "offset 400 of 400 bytes of device memory at 0x7f00"
  [[nodiscard]] std::string describe(uint64_t byte) const;
};

/// Allocations that do not overlap: all live ones, and the latest that were freed. Thread-safe.
class Allocations {
 public:
  void add(TrackedAllocation allocation);
  void free(uint64_t address, CallSite site);
  /// Changes the live one that holds `address`, if there is one.
  void update(uint64_t address, const std::function<void(TrackedAllocation&)>& change);

  /// The one that holds `address`, or else the closest within `reach` bytes.
  [[nodiscard]] std::optional<TrackedAllocation> find(uint64_t address, uint64_t reach = 0) const;
  [[nodiscard]] std::vector<TrackedAllocation> leaks() const;

 private:
  mutable std::shared_mutex mutex_;
  std::map<uint64_t, TrackedAllocation> entries_;
  std::deque<uint64_t> freed_;
};

}  // namespace softwarp::observe
