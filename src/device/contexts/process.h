#pragma once

#include <memory>
#include <vector>

#include "device/base/handle_table.h"
#include "machine/machine.h"

namespace softwarp::device {

class Device;

/// The initialised driver: the visible devices. Initialising it also creates process_memory().
class Process {
 public:
  /// cuInit. Throws Error(NoDevice) if no card is visible, and Error(NotInitialized) if forked().
  static Process& initialize();
  /// Throws Error(NotInitialized) before initialize(), and if forked().
  static Process& get();

  [[nodiscard]] int device_count() const { return static_cast<int>(devices_.size()); }
  /// Throws Error(InvalidDevice).
  [[nodiscard]] Device& device(int ordinal) const;

 private:
  explicit Process(const machine::Machine& machine);

  std::vector<machine::Card> cards_;
  std::vector<std::unique_ptr<Device>> devices_;
};

}  // namespace softwarp::device
