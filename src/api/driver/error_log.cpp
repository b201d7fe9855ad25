#include "api/entry/error_log.h"

#include <cerrno>
#include <cstdio>
#include <system_error>
#include <utility>

#include "api/arguments/handles.h"
#include "api/driver/declarations.h"

namespace softwarp::api::driver {

CUresult cuLogsRegisterCallback(CUlogsCallback callback, void* data, CUlogsCallbackHandle* handle) {
  require(callback != nullptr, "callbackFunc is null");
  void* added = ErrorLog::get().listen(
      [=](std::string line) { callback(data, CU_LOG_LEVEL_ERROR, line.data(), line.size()); });
  if (handle != nullptr) *handle = static_cast<CUlogsCallbackHandle>(added);
  return CUDA_SUCCESS;
}

CUresult cuLogsUnregisterCallback(CUlogsCallbackHandle handle) {
  require(ErrorLog::get().stop_listening(handle), "the callback is not registered");
  return CUDA_SUCCESS;
}

CUresult cuLogsCurrent(CUlogIterator* iterator, unsigned flags) {
  require_no_flags(flags);
  out(iterator, "iterator_out") = ErrorLog::get().end();
  return CUDA_SUCCESS;
}

CUresult cuLogsDumpToFile(CUlogIterator* iterator, const char* path, unsigned flags) {
  require_non_null(path, "pathToFile");
  require_no_flags(flags);
  CUlogIterator position = iterator != nullptr ? *iterator : 0;
  const std::string text = ErrorLog::get().read(position, ErrorLog::kCapacity);

  // It appends, so that dumps with one iterator add up to the whole log.
  FILE* file = std::fopen(path, "ae");
  const bool written = file != nullptr && std::fputs(text.c_str(), file) != EOF;
  if (file == nullptr || std::fclose(file) != 0 || !written) {
    throw Error(Status::InvalidValue, "cannot write to {}: {}", path,
                std::generic_category().message(errno));
  }
  if (iterator != nullptr) *iterator = position;
  return CUDA_SUCCESS;
}

CUresult cuLogsDumpToMemory(CUlogIterator* iterator, char* buffer, size_t* size, unsigned flags) {
  const size_t capacity = std::exchange(out(size, "size"), 0);
  require_non_null(buffer, "buffer");
  require(capacity != 0, "*size is 0");
  require_no_flags(flags);
  CUlogIterator start = 0;
  const std::string text =
      ErrorLog::get().read(iterator != nullptr ? *iterator : start, capacity - 1);
  *size = text.copy(buffer, text.size());
  buffer[*size] = '\0';
  return CUDA_SUCCESS;
}

}  // namespace softwarp::api::driver
