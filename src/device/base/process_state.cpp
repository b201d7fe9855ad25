#include "device/base/process_state.h"

#include <atomic>

#include "support/error.h"

namespace softwarp::device {
namespace {

std::atomic<bool> in_forked_child{false};

}  // namespace

void watch_for_fork() {
  pthread_atfork(nullptr, nullptr, [] { in_forked_child = true; });
}

bool forked() { return in_forked_child; }

void throw_not_initialized() {
  const char* cause = forked() ? "CUDA cannot be used in the forked child of a process that used it"
                               : "the driver is not initialised; call cuInit first";
  throw Error(Status::NotInitialized, "{}", cause).quiet();
}

}  // namespace softwarp::device
