#include "device/queues/host_call.h"

#include <cxxabi.h>

#include <atomic>
#include <utility>

#include "device/queues/queue.h"
#include "support/error.h"
#include "support/float_environment.h"
#include "support/message.h"

namespace softwarp::device {
namespace {

thread_local bool in_host_function = false;

}  // namespace

// UBSan takes the catch of a forced unwind, which has no object, for a null reference.
[[gnu::no_sanitize("null")]] void HostCall::run() const {
  // A Python that is shutting down ends any thread that calls into it, and soon after would crash.
  static std::atomic<bool> thread_was_ended{false};
  if (thread_was_ended) return;
  expect_to_block(std::chrono::milliseconds(100));
  const bool before = std::exchange(in_host_function, true);
  try {
    const DefaultFloatEnvironment float_environment;  // Later work must not inherit its changes.
    function(user_data);
  } catch (const abi::__forced_unwind&) {
    if (!thread_was_ended.exchange(true)) {
      print_message("a host function ended its thread; no more host functions will be called");
    }
    throw;
  }
  in_host_function = before;
}

void refuse_in_host_function() {
  if (in_host_function) {
    throw Error(Status::NotPermitted, "a host function or stream callback must not wait for CUDA");
  }
}

}  // namespace softwarp::device
