#pragma once

namespace softwarp::device {

/// Whether the run has --check. Allocations then get red zones, and freed addresses are
/// quarantined, so that a stray access cannot land in another allocation.
[[nodiscard]] bool checked_run();

/// The protection key of a checked run's device memory, or -1 if the host has no protection keys. A
/// thread can touch that memory only while it has a DeviceAccess, or if it was started under one.
[[nodiscard]] int device_memory_key();

/// Under --check, allows or forbids the calling thread's access to device memory for a scope.
class DeviceAccess {
 public:
  explicit DeviceAccess(bool open);
  DeviceAccess(const DeviceAccess&) = delete;
  DeviceAccess& operator=(const DeviceAccess&) = delete;
  ~DeviceAccess();

 private:
  int before_ = 0;
};

}  // namespace softwarp::device
