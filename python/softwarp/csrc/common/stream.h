#pragma once

// The bridge's only use of CUDA: ordering its work on a stream, through the public runtime API.

#include <cstdint>
#include <functional>

namespace softwarp::bridge {

/// PyTorch's current stream on one card, which must be the thread's current device. Failures throw
/// c10::Error.
class Stream {
 public:
  explicit Stream(int device);

  [[nodiscard]] void* handle() const { return handle_; }
  [[nodiscard]] bool capturing() const;

  /// How many blocks of `threads` threads can be resident on the card, ignoring other resources.
  [[nodiscard]] int64_t resident_blocks(int threads) const;

  /// Waits for the work queued so far, where a card would only queue more.
  void synchronize() const;

  /// Waits through PyTorch's own call, which torch.cuda.set_sync_debug_mode reports, and which
  /// fails with a torch.AcceleratorError.
  void synchronize_as_pytorch() const;

  /// Queues a delay of `cycles` cycles of the card's clock.
  void sleep(int64_t cycles) const;

  /// Adds a host node to the graph being captured, which owns `function` from then on. If it
  /// throws, the message is printed, and `check_graph_errors` throws it from then on.
  void add_host_node(std::function<void()> function) const;

 private:
  int device_;
  void* handle_ = nullptr;
};

/// Throws if any captured host node has ever failed, since its outputs were left unwritten.
void check_graph_errors();

}  // namespace softwarp::bridge
