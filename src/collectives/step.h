#pragma once

#include <list>
#include <optional>
#include <vector>

#include "collectives/executor.h"
#include "collectives/matcher.h"

namespace softwarp::collectives {

/// One collective, or the sends and receives of a group, from announcement to result.
class Step {
 public:
  Step(int rank, int device, std::vector<Operation> operations);

  /// If it throws, transfers may still be running: call Executor::abandon() before destroying the
  /// step.
  void run(Matcher& matcher, Peers& peers, Executor& executor);

 private:
  std::span<std::byte> new_buffer(size_t bytes);
  void load_dry_run_inputs();
  void store_dry_run_results();
  void copy_overlapping_sends();
  void copy_to_self();

  int rank_;
  int device_;
  std::vector<Operation> operations_;
  std::list<std::vector<std::byte>> buffers_;
  std::vector<std::span<std::byte>> dry_targets_;  ///< By operation: the program's own buffers.
  std::vector<bool> transferred_;                  ///< By operation.
};

}  // namespace softwarp::collectives
