#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "engine/interpreter/check/kernel_facts.h"
#include "engine/launch/grid.h"
#include "engine/launch/inspector.h"

namespace softwarp::engine::interpreter {

/// An allocation or a tensor, as one launch uses it.
struct LaunchRegion : ExactRegion {
  explicit LaunchRegion(ExactRegion exact) : ExactRegion(std::move(exact)), stored(end - begin) {}

  [[nodiscard]] bool holds(uint64_t address) const { return address - begin < end - begin; }

  WrittenBytes stored;     ///< By this launch.
  Origins pointed_by = 0;  ///< The parameters that point into it, or just past it.
  bool may_be_written = true;
  uint64_t first_address = 0;  ///< With its source, an access to it, for findings.
  const std::string* first_source = nullptr;
};

/// What the workers of one checked launch share. Thread-safe.
class LaunchChecker {
 public:
  /// The launch is the calling thread's current_operation.
  LaunchChecker(const KernelFacts& kernel, const Code& code, const Grid& grid);
  LaunchChecker(const LaunchChecker&) = delete;
  LaunchChecker& operator=(const LaunchChecker&) = delete;
  ~LaunchChecker();

  /// Null if no live allocation holds the address.
  [[nodiscard]] std::shared_ptr<LaunchRegion> find(uint64_t address, const std::string* source);
  /// If an address with these origins must lie in some tensor, a parameter that points to that.
  /// Otherwise 0.
  [[nodiscard]] uint64_t tensor_behind(Origins origins) const;

  const KernelFacts& facts;
  const std::shared_ptr<Operation> operation;
  std::atomic<bool> has_bad_access = false;  ///< An overrun, or a race within a cluster.

 private:
  [[nodiscard]] ExactRegion find_exactly(uint64_t address) const;

  const Grid& grid_;
  std::vector<uint64_t> pointers_;  ///< The values at KernelFacts::pointer_offsets.
  Origins to_tensors_ = 0;
  std::mutex mutex_;
  std::multimap<uint64_t, std::shared_ptr<LaunchRegion>> regions_;  ///< By their end.
};

}  // namespace softwarp::engine::interpreter
