#pragma once

#include <cstdint>
#include <memory>
#include <mutex>

#include "device/memory/exports.h"
#include "device/queues/marker.h"

namespace softwarp::device {

class Stream;

/// The state of an interprocess event, in a page that every process with the event maps. Any of
/// them may record it. Thread-safe.
class IpcEvent : public std::enable_shared_from_this<IpcEvent> {
 public:
  explicit IpcEvent(const IpcHandle& handle);
  IpcEvent(const IpcEvent&) = delete;
  IpcEvent& operator=(const IpcEvent&) = delete;
  ~IpcEvent();

  [[nodiscard]] const IpcHandle& handle() const { return handle_; }

  void record(Stream& stream);
  /// A marker for the latest record by any process. It is also reached if that process dies.
  [[nodiscard]] Marker marker();

 private:
  struct Page;

  void await(uint32_t record, pid_t recorder) const;

  IpcHandle handle_;
  Page* page_;
  std::mutex mutex_;
  Marker watch_;
  uint32_t watched_ = 0;
};

}  // namespace softwarp::device
