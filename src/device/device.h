#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "machine/machine.h"

namespace softwarp::device {

class Context;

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
  /// The last release destroys what the context holds. Throws Error(InvalidContext) if none is due.
  void release_primary();
  /// Destroys what the primary context holds, whoever has retained it.
  void reset_primary();
  /// The primary context, active, under the one reference that the runtime API keeps.
  Context& primary_for_runtime();

  Context& create_context(unsigned flags);
  /// Throws Error(InvalidContext) for the primary context.
  void destroy_context(Context& context);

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
