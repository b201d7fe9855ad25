#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <string>

namespace softwarp::api {

/// The messages of failed calls, for cuLogs*. PyTorch adds them to its exceptions.
class ErrorLog {
 public:
  using Listener = std::function<void(std::string line)>;

  /// The most that is kept, as cuLogsDumpToMemory's manual states it.
  static constexpr size_t kCapacity = 25600;

  /// Throws Error(NotInitialized) in a forked child, where the log's lock may be held for ever.
  static ErrorLog& get();

  /// Calls the listeners on this thread, unless one of them is the caller.
  void add(std::string line);

  /// Returns the listener's handle.
  void* listen(Listener listener);
  /// False for an unknown handle. No other thread is in the listener once this returns.
  bool stop_listening(void* handle);

  /// The number that the next line will have.
  [[nodiscard]] uint32_t end();

  /// The lines from number `position` on, each with a newline, in at most `capacity` bytes. The
  /// newest are preferred, and a first line says if any are missing. Moves `position` to the end.
  /// Throws Error(InvalidValue) if `position` lies past the end, or if no line fits.
  [[nodiscard]] std::string read(uint32_t& position, size_t capacity);

 private:
  std::recursive_mutex mutex_;
  std::deque<std::string> lines_;
  size_t bytes_ = 0;
  uint32_t end_ = 0;
  std::map<void*, Listener> listeners_;
  bool in_listener_ = false;
};

}  // namespace softwarp::api
