#pragma once

#include <span>
#include <string_view>

// What a definition may know about the API call that its thread is in.
namespace softwarp::api {

/// True inside a _ptsz or _ptds call, where stream 0 means the thread's own default stream.
bool per_thread_default_stream();

/// 12 inside a call through a library that only CUDA 12 has, otherwise 13.
int caller_cuda_major();

/// The cudaError_t that cudaGetLastError reports to this thread.
int& last_runtime_error();

/// The text, ending in a null, that cudnnGetLastErrorString reports to this thread.
std::span<char> last_cudnn_message();

/// The same for ncclGetLastError, in any thread.
std::span<char> last_nccl_message();

/// Cuts `text` to fit one of those.
inline void set_message(std::span<char> place, std::string_view text) {
  place[text.copy(place.data(), place.size() - 1)] = '\0';
}

}  // namespace softwarp::api
