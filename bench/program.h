#pragma once

#include <cerrno>
#include <cstdio>
#include <cstdlib>

// What this folder's CUDA programs share.

inline void require(bool holds, const char* problem) {
  if (holds) return;
  std::fprintf(stderr, "%s: %s\n", program_invocation_short_name, problem);
  std::exit(1);
}

inline void check(cudaError_t status) {
  require(status == cudaSuccess, cudaGetErrorString(status));
}

template <class T>
T* allocate(size_t count) {
  T* pointer = nullptr;
  check(cudaMallocManaged(&pointer, count * sizeof(T)));
  return pointer;
}

/// Calls one of CUB's device-wide algorithms: first for the size of its scratch memory, then to
/// run.
template <class Algorithm>
void run_cub(Algorithm algorithm) {
  size_t bytes = 0;
  check(algorithm(nullptr, bytes));
  char* scratch = allocate<char>(bytes);
  check(algorithm(scratch, bytes));
  check(cudaDeviceSynchronize());
  check(cudaFree(scratch));
}
