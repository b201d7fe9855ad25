#pragma once

#include <memory>
#include <string>
#include <vector>

#include "collectives/operation.h"
#include "collectives/socket.h"

namespace softwarp::collectives {

/// Runs one rank's operations on Gloo, once they have been matched. A broken connection throws
/// Error(kBrokenConnection).
class Executor {
 public:
  /// Loads Gloo, and listens at the host of `endpoint`.
  Executor(int rank, int size, const Endpoint& endpoint, double seconds);

  [[nodiscard]] std::string_view address(int peer) { return mesh_->address(peer); }
  void connect(int peer, std::string_view address);

  /// Sends and receives are asynchronous. Any other operation is complete on return.
  void run(const Operation& operation);
  /// Waits for the sends and receives.
  void finish();
  /// From any thread: makes all other calls fail.
  void abort() { mesh_->abort(); }
  /// Cancels pending transfers after a failure. Once it returns, no buffer is touched again.
  void abandon();

 private:
  void transfer(const Transfer& transfer);
  void reduce(const Operation& operation);
  void reduce_scatter(const Operation& operation);
  void all_to_all_in_place(const Operation& operation);

  std::byte* scratch(size_t pieces, size_t bytes);

  int rank_;
  size_t size_;
  std::vector<std::byte> scratch_;
  std::unique_ptr<Mesh> mesh_;
};

}  // namespace softwarp::collectives
