#pragma once

#include <cstdint>
#include <list>
#include <optional>
#include <set>
#include <vector>

#include "engine/jit/abi.h"
#include "ir/kernel.h"

namespace softwarp::engine::jit {

/// Whether an access is an integer reduction that gives the same in any order, and whose old value
/// is not read. `reads` is what ir::count_reads() gives.
bool is_commutative_reduction(const ir::Instruction& access, const std::vector<uint32_t>& reads);
/// Whether the kernel has such reductions, and no way for blocks to synchronise through memory.
bool allows_private_reductions(const ir::Kernel& kernel);

/// One worker's private copies of allocations that a launch only reduces into, as with a histogram.
///
/// A locked instruction costs ten times a plain one, and far more when cores contend. So compiled
/// code updates a copy that starts as the operation's identity, and the copy is merged atomically
/// when the worker is done. No other block can rely on seeing the updates sooner. This worker's own
/// blocks can, so a copy is also merged as soon as they touch its allocation in any other way.
class PrivateReductions {
 public:
  /// A launch of `threads` threads pays for a copy of a few times as many elements.
  explicit PrivateReductions(uint64_t threads) : threads_(threads) {}
  PrivateReductions(const PrivateReductions&) = delete;
  PrivateReductions& operator=(const PrivateReductions&) = delete;
  ~PrivateReductions() { close(); }

  /// For a commutative reduction into `allocation`: its Site::to_host, unchanged without a copy.
  /// If it returns nothing, copies have been merged, and all sites are stale.
  std::optional<uint64_t> reduce(const ir::Instruction& access, const Site& allocation);
  /// For any other access. Returns whether copies have been merged.
  bool touch(uint64_t address);
  /// Notes that compiled code accesses an allocation directly.
  void share(const Site& allocation) { shared_.insert(allocation.begin); }
  /// Merges all copies, and makes no more. Returns whether there were any.
  bool close();

 private:
  struct Copy {
    uint64_t begin;
    uint64_t end;
    ir::Op combine;
    uint32_t element_bytes;
    std::vector<uint64_t> words;
  };
  template <class T>
  static void merge(const Copy& copy);

  uint64_t threads_;
  std::list<Copy> copies_;
  std::set<uint64_t> shared_;
  bool is_closed_ = false;
};

}  // namespace softwarp::engine::jit
