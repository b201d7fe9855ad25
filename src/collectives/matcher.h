#pragma once

#include <array>
#include <deque>
#include <functional>
#include <span>

#include "collectives/operation.h"
#include "collectives/peers.h"

namespace softwarp::collectives {

/// Matches a rank's operations with those of its peers before Gloo sees them, because Gloo aborts
/// the process on a mismatch.
///
/// A rank works in steps: one collective, or all the sends and receives of a group. It announces a
/// step to each peer in one message, and the step ends when every operation is matched. If two
/// ranks each have an unmatched operation for the other, they are deadlocked, and that is reported.
class Matcher {
 public:
  /// Called for each operation once it is matched. `has_data` says whether all ranks have data for
  /// it.
  using OnMatch = std::function<void(const Operation& operation, bool has_data)>;

  Matcher(int rank, int size, double seconds, std::function<void()> interrupt);

  /// Ignores a rank's sends to itself. Throws Error(kInvalidUsage), which names both ranks'
  /// operations, or whatever Peers::receive() throws.
  void step(Peers& peers, std::span<const Operation> operations, const OnMatch& on_match);

  /// Throws the error for two operations that do not match.
  [[noreturn]] static void throw_mismatch(int rank, const Signature& ours, int peer,
                                          const Signature& theirs);

 private:
  /// Three queues, each of which is matched in order: collectives, our sends, and our receives.
  template <class T>
  using Channels = std::array<std::deque<T>, 3>;

  int rank_;
  double seconds_;
  std::function<void()> interrupt_;
  std::vector<Channels<Signature>> announced_;  ///< By rank: what is announced and not yet matched.
};

}  // namespace softwarp::collectives
