#include <utility>

#include "api/entry/call.h"
#include "api/runtime/declarations.h"
#include "api/translation/error_text.h"
#include "device/contexts/context.h"
#include "device/contexts/thread_state.h"
#include "device/contexts/unfetched_errors.h"

namespace softwarp::api::runtime {
namespace {

constexpr const char* kUnrecognized = "unrecognized error code";

}  // namespace

const char* cudaGetErrorName(cudaError_t error) {
  const char* name = runtime_error_name(error);
  return name != nullptr ? name : kUnrecognized;
}

const char* cudaGetErrorString(cudaError_t error) {
  return runtime_error_name(error) != nullptr ? error_description(error) : kUnrecognized;
}

cudaError_t cudaPeekAtLastError() {
  device::fetch_error(Status{last_runtime_error()});
  return static_cast<cudaError_t>(last_runtime_error());
}

cudaError_t cudaGetLastError() {
  // A kernel's fault shows here only after another call has returned it, so that a check right
  // after a launch does not race with the kernel. From then on it cannot be cleared.
  int& last = last_runtime_error();
  if (last == cudaSuccess) return cudaSuccess;
  device::fetch_error(Status{last});
  const device::Context* context = device::this_thread().current();
  const CUresult sticky = context != nullptr ? context->fault() : CUDA_SUCCESS;
  return static_cast<cudaError_t>(std::exchange(last, sticky));
}

}  // namespace softwarp::api::runtime
