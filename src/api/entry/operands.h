#pragma once

#include <vector>

#include "device/base/process_state.h"
#include "device/streams/operand.h"

namespace softwarp::api::entry {

/// Under --check, the operands that the calling thread's library call has validated, and not yet
/// submitted with its work. Each call starts without any.
inline std::vector<device::Operand>& operands_of_call() {
  return device::per_thread<std::vector<device::Operand>>();
}

}  // namespace softwarp::api::entry
