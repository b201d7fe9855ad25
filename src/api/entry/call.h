#pragma once

#include <span>
#include <string_view>

// Per-call state that the generated wrappers set, and the last errors of each API.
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

/// Copies `text` into one of those two buffers, truncated to fit.
inline void set_message(std::span<char> buffer, std::string_view text) {
  buffer[text.copy(buffer.data(), buffer.size() - 1)] = '\0';
}

}  // namespace softwarp::api
