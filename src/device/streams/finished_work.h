#pragma once

#include <cstdint>

#include "device/streams/work.h"
#include "support/clock.h"

namespace softwarp::device {

/// For Listener::ran(). The times are now_ns().
struct FinishedWork {
  const Work& work;
  uint64_t stream;  ///< Its id.
  uint64_t begin_ns;
  uint64_t end_ns;
};

}  // namespace softwarp::device
