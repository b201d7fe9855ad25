#include "device/base/checked_run.h"

#include <sys/mman.h>

#include "support/environment.h"

namespace softwarp::device {

bool checked_run() {
  static const bool checked = env::kCheck.is_on();
  return checked;
}

int device_memory_key() {
  static const int key = checked_run() ? pkey_alloc(0, PKEY_DISABLE_ACCESS) : -1;
  return key;
}

DeviceAccess::DeviceAccess(bool open) {
  if (device_memory_key() < 0) return;
  before_ = pkey_get(device_memory_key());
  pkey_set(device_memory_key(), open ? 0 : PKEY_DISABLE_ACCESS);
}

DeviceAccess::~DeviceAccess() {
  if (device_memory_key() >= 0) pkey_set(device_memory_key(), before_);
}

}  // namespace softwarp::device
