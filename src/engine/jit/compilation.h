#pragma once

#include <memory>
#include <string>

namespace softwarp::engine::jit {

/// The machine code for one request, from the disk cache or from the compiler's process.
///
/// A request is all that the compiler reads, so it and the compiler's identity decide the code.
/// Destruction abandons a compilation in progress, and does not wait for it.
class Compilation {
 public:
  /// Looks in the cache, and no further. `kernel_name` is for messages.
  Compilation(std::string kernel_name, std::string request);
  Compilation(const Compilation&) = delete;
  Compilation& operator=(const Compilation&) = delete;
  ~Compilation();

  /// Has the code compiled in the background, unless it is there or on its way. Returns at once.
  /// If that fails, one line says so and entry() stays null.
  void start();
  /// Starts, and returns when the code is there or has failed.
  void wait();

  /// The first byte of the code, which lives as long as this object, or null. One atomic load.
  [[nodiscard]] const void* entry() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace softwarp::engine::jit
