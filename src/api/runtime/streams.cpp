#include "api/runtime/declarations.h"
#include "api/runtime/via_driver.h"

namespace softwarp::api::runtime {

cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  return via_context(driver::cuStreamCreate, stream, cudaStreamDefault);
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return via_context(driver::cuStreamCreate, stream, flags);
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int priority) {
  return via_context(driver::cuStreamCreateWithPriority, stream, flags, priority);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return via_driver(driver::cuStreamDestroy, stream);
}

cudaError_t cudaStreamGetPriority(cudaStream_t stream, int* priority) {
  return via_driver(driver::cuStreamGetPriority, stream, priority);
}

cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned* flags) {
  return via_driver(driver::cuStreamGetFlags, stream, flags);
}

cudaError_t cudaStreamGetId(cudaStream_t stream, unsigned long long* id) {
  return via_driver(driver::cuStreamGetId, stream, id);
}

cudaError_t cudaStreamGetDevice(cudaStream_t stream, int* device) {
  return via_driver(driver::cuStreamGetDevice, stream, device);
}

cudaError_t cudaStreamGetAttribute(cudaStream_t stream, cudaStreamAttrID id,
                                   cudaStreamAttrValue* value) {
  return via_driver(driver::cuStreamGetAttribute, stream, id, value);
}

cudaError_t cudaStreamSetAttribute(cudaStream_t stream, cudaStreamAttrID id,
                                   const cudaStreamAttrValue* value) {
  return via_driver(driver::cuStreamSetAttribute, stream, id, value);
}

cudaError_t cudaStreamCopyAttributes(cudaStream_t destination, cudaStream_t source) {
  return via_driver(driver::cuStreamCopyAttributes, destination, source);
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  return via_driver(driver::cuStreamQuery, stream);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return via_driver(driver::cuStreamSynchronize, stream);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  return via_driver(driver::cuStreamWaitEvent, stream, event, flags);
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* user_data) {
  return via_driver(driver::cuLaunchHostFunc, stream, function, user_data);
}

cudaError_t cudaLaunchHostFunc_v2(cudaStream_t stream, cudaHostFn_t function, void* user_data,
                                  unsigned mode) {
  return via_driver(driver::cuLaunchHostFunc_v2, stream, function, user_data, mode);
}

cudaError_t cudaStreamAddCallback(cudaStream_t handle, cudaStreamCallback_t callback,
                                  void* user_data, unsigned flags) {
  prepare_for(handle);
  const auto stream = to_stream(handle);
  require(callback != nullptr, "callback is null");
  require_no_flags(flags);
  stream->add_callback(
      [=](CUresult status) { callback(handle, static_cast<cudaError_t>(status), user_data); });
  return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t* event) {
  return via_context(driver::cuEventCreate, event, cudaEventDefault);
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return via_context(driver::cuEventCreate, event, flags);
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return via_driver(driver::cuEventDestroy, event);
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return via_driver(driver::cuEventRecord, event, stream);
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
  return via_driver(driver::cuEventRecordWithFlags, event, stream, flags);
}

cudaError_t cudaEventQuery(cudaEvent_t event) { return via_driver(driver::cuEventQuery, event); }

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return via_driver(driver::cuEventSynchronize, event);
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return via_driver(driver::cuEventElapsedTime, milliseconds, start, end);
}

}  // namespace softwarp::api::runtime
