#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "machine/machine.h"

namespace softwarp::device {

class Context;

/// Waits for a context's work and destroys the objects that were created in it, just before the
/// context is deactivated. lifecycle/contexts.h supplies it, since it knows all of their types.
using Teardown = void (*)(Context&);

/// One visible card, and the contexts on it.
class Device {
 public:
  Device(int ordinal, const machine::Card& card);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  /// The number by which CUDA calls name it.
  [[nodiscard]] int ordinal() const { return ordinal_; }
  [[nodiscard]] const machine::Card& card() const { return card_; }
  [[nodiscard]] const machine::Profile& profile() const { return card_.profile; }

  /// The same object for the life of the process, whether active or not.
  [[nodiscard]] Context& primary_context() const { return *primary_; }
  Context& retain_primary();
  /// The last release destroys what the context holds. Throws Error(InvalidContext) if it is not
  /// retained.
  void release_primary(Teardown teardown);
  /// Destroys what the primary context holds, whoever has retained it.
  void reset_primary(Teardown teardown);
  /// Activates the primary context for the runtime API, which retains it once per process.
  Context& primary_for_runtime();

  Context& create_context(unsigned flags);
  /// Throws Error(InvalidContext) for the primary context.
  void destroy_context(Context& context, Teardown teardown);

 private:
  int ordinal_;
  const machine::Card& card_;
  std::shared_ptr<Context> primary_;

  std::mutex mutex_;
  unsigned references_ = 0;
  std::atomic<bool> runtime_reference_{false};
  std::vector<std::shared_ptr<Context>> created_;  ///< Also the destroyed ones: see Context.
};

}  // namespace softwarp::device
