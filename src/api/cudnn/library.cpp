// Handles, versions and errors.

#include <cstdio>
#include <utility>

#include "api/arguments/handles.h"
#include "api/cudnn/objects.h"
#include "api/entry/call.h"
#include "api/math/host_math.h"
#include "api/math/release.h"

namespace softwarp::api::cudnn {

void* add_object(std::shared_ptr<Object> object) {
  refuse_after_fork();
  return device::handles<Object>().add(std::move(object));
}

Object* find_object(const void* handle) {
  refuse_after_fork();
  return device::handles<Object>().find(handle).get();
}

void remove_object(const void* handle) {
  refuse_after_fork();
  device::handles<Object>().erase(handle);
}

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  cudnnHandle_t& result = out(handle, "handle");
  refuse_after_fork();
  const auto state = std::make_shared<Handle>();
  try {
    state->context = &runtime_context();
  } catch (const Error& error) {
    throw Error(Status::NotInitialized, "{}", error.message());
  }
  result = static_cast<cudnnHandle_t>(add_object(state));
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  wait_before_destroying(*to_handle(handle).context);
  remove_object(handle);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  to_handle(handle).stream = stream;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetStream(cudnnHandle_t handle, cudaStream_t* stream) {
  out(stream, "streamId") = to_handle(handle).stream;
  return CUDNN_STATUS_SUCCESS;
}

size_t cudnnGetVersion() { return CUDNN_VERSION; }

size_t cudnnGetCudartVersion() { return CUDART_VERSION; }

size_t cudnnGetMaxDeviceVersion() { return CUDNN_MAX_DEVICE_VERSION; }

cudnnStatus_t cudnnGetProperty(libraryPropertyType type, int* value) {
  out(value, "value") = Release{CUDNN_MAJOR, CUDNN_MINOR, CUDNN_PATCHLEVEL}.property(type);
  return CUDNN_STATUS_SUCCESS;
}

// NVIDIA's cuDNN consists of sublibraries, whose versions may differ. Softwarp's is one library.
cudnnStatus_t cudnnGraphVersionCheck() { return CUDNN_STATUS_SUCCESS; }

cudnnStatus_t cudnnOpsVersionCheck() { return CUDNN_STATUS_SUCCESS; }

cudnnStatus_t cudnnCnnVersionCheck() { return CUDNN_STATUS_SUCCESS; }

cudnnStatus_t cudnnAdvVersionCheck() { return CUDNN_STATUS_SUCCESS; }

const char* cudnnGetErrorString(cudnnStatus_t status) {
  switch (static_cast<int>(status)) {
#include "api/cudnn/error_names.inc"
    default: return "CUDNN_UNKNOWN_STATUS";
  }
}

void cudnnGetLastErrorString(char* message, size_t size) {
  if (message == nullptr || size == 0) return;
  std::snprintf(message, size, "%s", last_cudnn_message().data());
  last_cudnn_message().front() = '\0';
}

}  // namespace softwarp::api::cudnn
