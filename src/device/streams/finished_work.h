#pragma once

#include <cstdint>
#include <memory>

#include "device/streams/work.h"
#include "engine/shadow/operation.h"
#include "support/clock.h"

namespace softwarp::device {

/// For Listener::ran(). The times are now_ns().
struct FinishedWork {
  const Work& work;
  uint64_t stream;  ///< Its id.
  uint64_t begin_ns;
  uint64_t end_ns;
};

/// Work with its place in the happens-before order.
struct OrderedWork {
  const Work& work;
  const std::shared_ptr<engine::Operation>& operation;
};

}  // namespace softwarp::device
