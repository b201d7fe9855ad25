#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "observe/check/allocations.h"

namespace softwarp::observe {

/// The blocks that PyTorch's and CuPy's caching allocators hand out. Thread-safe.
///
/// The host frees and reuses a block while work that uses it is still queued. So a lookup names the
/// time at which the work was submitted, and finds the block as it was then.
class Tensors {
 public:
  using Tensor = std::shared_ptr<TrackedAllocation>;

  /// Its `born` time is set.
  void add(const Tensor& tensor);
  void free(uint64_t address, uint64_t time);
  /// The memory goes back to CUDA.
  void forget(uint64_t address, uint64_t bytes);
  /// For the tensors that lie wholly in the range, which another process may write.
  void mark_written(uint64_t address, uint64_t bytes);
  void set_site(const Tensor& tensor, const CallSite& site);

  /// From hold() to release(), lookups at this time stay possible.
  void hold(uint64_t time);
  void release(uint64_t time);

  /// The tensor whose block held the address at that time, if only as padding. It may have been
  /// freed by then.
  [[nodiscard]] std::optional<TrackedAllocation> find(uint64_t address, uint64_t time) const;
  /// Whether work of that time has waited for so long that its tensors have been dropped.
  [[nodiscard]] bool has_forgotten(uint64_t time) const;

 private:
  mutable std::mutex mutex_;
  /// By the start of the part that no later tensor has taken.
  std::map<uint64_t, Tensor> latest_;
  /// Those that were freed and replaced while work that they were live for was queued.
  std::deque<Tensor> replaced_;
  std::multiset<uint64_t> held_;
  uint64_t forgotten_until_ = 0;
};

}  // namespace softwarp::observe
