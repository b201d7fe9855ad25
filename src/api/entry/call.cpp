#include "api/entry/call.h"

#include <array>

#include "api/entry/guard.h"

namespace softwarp::api {
namespace {

struct CallState {
  bool per_thread_stream = false;
  bool cuda12 = false;
  int last_runtime_error = 0;
};

CallState& state() {
  thread_local CallState current;
  return current;
}

}  // namespace

bool per_thread_default_stream() { return state().per_thread_stream; }

int caller_cuda_major() { return state().cuda12 ? 12 : 13; }

int& last_runtime_error() { return state().last_runtime_error; }

std::span<char> last_cudnn_message() {
  thread_local std::array<char, 512> text{};
  return text;
}

std::span<char> last_nccl_message() {
  // Callers keep the pointer, so it never moves, and its last byte stays zero. There is no lock,
  // which a forked child might find taken.
  static std::array<char, 1024> text{};
  return text;
}

entry::PerThreadStreamScope::PerThreadStreamScope() : FlagScope(&state().per_thread_stream) {}

entry::Cuda12Scope::Cuda12Scope() : FlagScope(&state().cuda12) {}

}  // namespace softwarp::api
