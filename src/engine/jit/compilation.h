#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "engine/jit/request.h"

namespace softwarp::engine::jit {

/// The machine code for one kernel and its options, from the disk cache or from the compiler's
/// process.
///
/// A compilation in progress outlives this object, for the sake of the cache.
class Compilation {
 public:
  /// Looks in the cache, and no further. `identity` stands for the kernel and the options, and
  /// `kernel_name` is for messages.
  Compilation(std::string kernel_name, std::string_view identity);

  /// If an earlier process began to compile this in the background and did not finish: whether it
  /// had asked for resumable code.
  [[nodiscard]] std::optional<bool> interrupted() const;

  /// Has the code compiled, unless it is there or on its way. Returns at once. If that fails, one
  /// line says so and entry() stays null.
  void start(const std::function<Request()>& make_request, bool in_background);
  /// After start(): returns when the code is there or has failed, or after `limit`.
  void wait(std::optional<std::chrono::milliseconds> limit = {});

  /// The first byte of the code, which lives as long as this object, or null. One atomic load.
  [[nodiscard]] const void* entry() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace softwarp::engine::jit
