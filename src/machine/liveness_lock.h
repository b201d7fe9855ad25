#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>

#include "support/descriptor.h"

namespace softwarp::machine {

/// A lock on one byte of a file, which the kernel releases when this process exits or calls exec.
/// Other processes test it to learn whether this one is alive.
///
/// It is an open file description lock (fcntl(2)) that a memory mapping keeps open. So it survives
/// a program that closes all descriptors, and a forked child, which may outlive its parent, does
/// not inherit it.
class LivenessLock {
 public:
  enum class Kind : uint8_t { Shared, Exclusive };

  /// Taking a shared lock blocks; taking an exclusive one returns nothing if the byte is locked.
  /// `file` must be open for reading and writing, hold no other lock, and be closed soon after.
  [[nodiscard]] static std::optional<LivenessLock> take(const Descriptor& file, off_t byte,
                                                        Kind kind);
  [[nodiscard]] static bool is_held(const Descriptor& file, off_t byte);

  LivenessLock(LivenessLock&& other) noexcept;
  LivenessLock& operator=(LivenessLock&& other) noexcept;
  ~LivenessLock();

  /// False in a forked child.
  [[nodiscard]] bool is_owner() const;

 private:
  explicit LivenessLock(void* mapping);

  void* mapping_;
  pid_t process_;
};

}  // namespace softwarp::machine
