#include "api/entry/error_log.h"

#include "api/arguments/handles.h"
#include "api/driver/declarations.h"
#include "api/runtime/declarations.h"

// Not via_driver(): the log is also for finding out why the driver cannot be initialised.
namespace softwarp::api::runtime {

cudaError_t cudaLogsRegisterCallback(cudaLogsCallback_t callback, void* data,
                                     cudaLogsCallbackHandle* handle) {
  require(callback != nullptr, "callbackFunc is null");
  void* added = ErrorLog::get().listen(
      [=](std::string line) { callback(data, cudaLogLevelError, line.data(), line.size()); });
  if (handle != nullptr) *handle = static_cast<cudaLogsCallbackHandle>(added);
  return cudaSuccess;
}

cudaError_t cudaLogsUnregisterCallback(cudaLogsCallbackHandle handle) {
  return static_cast<cudaError_t>(driver::cuLogsUnregisterCallback(handle));
}

cudaError_t cudaLogsCurrent(cudaLogIterator* iterator, unsigned flags) {
  return static_cast<cudaError_t>(driver::cuLogsCurrent(iterator, flags));
}

cudaError_t cudaLogsDumpToFile(cudaLogIterator* iterator, const char* path, unsigned flags) {
  return static_cast<cudaError_t>(driver::cuLogsDumpToFile(iterator, path, flags));
}

cudaError_t cudaLogsDumpToMemory(cudaLogIterator* iterator, char* buffer, size_t* size,
                                 unsigned flags) {
  return static_cast<cudaError_t>(driver::cuLogsDumpToMemory(iterator, buffer, size, flags));
}

}  // namespace softwarp::api::runtime
