#pragma once

#include <mutex>

#include "machine/account.h"

// Tracks running work, so that memory can be remapped while there is none.
namespace softwarp::device {

/// From begin_work() to end_work() a device's memory may be changing, and its card counts as busy.
/// Calls may nest.
void begin_work(int device, machine::Activity activity);
void end_work(int device, machine::Activity activity);

class WorkScope {
 public:
  WorkScope(int device, machine::Activity activity) : device_(device), activity_(activity) {
    begin_work(device, activity);
  }
  WorkScope(const WorkScope&) = delete;
  WorkScope& operator=(const WorkScope&) = delete;
  ~WorkScope() { end_work(device_, activity_); }

 private:
  int device_;
  machine::Activity activity_;
};

/// Waits until no work is running, and lets none start during its lifetime.
class WorkPause {
 public:
  WorkPause();
  WorkPause(const WorkPause&) = delete;
  WorkPause& operator=(const WorkPause&) = delete;
  ~WorkPause();

 private:
  std::unique_lock<std::mutex> exclusive_;
};

}  // namespace softwarp::device
