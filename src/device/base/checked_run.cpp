#include "device/base/checked_run.h"

#include "support/environment.h"

namespace softwarp::device {

bool checked_run() {
  static const bool checked = env::kCheck.is_on();
  return checked;
}

}  // namespace softwarp::device
