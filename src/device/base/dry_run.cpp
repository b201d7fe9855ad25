#include "device/base/dry_run.h"

#include "support/environment.h"

namespace softwarp::device {

bool dry_run() {
  static const bool dry = env::kDry.is_on();
  return dry;
}

}  // namespace softwarp::device
