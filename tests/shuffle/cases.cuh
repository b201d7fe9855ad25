#pragma once

#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <string>
#include <vector>

/// A case returns whether its result is right. One with a bug leaves it out if it is `cured`.
using Case = std::function<bool(bool cured)>;

inline std::map<std::string, Case>& cases() {
  static std::map<std::string, Case> all;
  return all;
}

#define CASE(name)                                                      \
  static bool name(bool cured);                                         \
  static const bool name##_added = cases().emplace(#name, name).second; \
  static bool name([[maybe_unused]] bool cured)

inline void check(cudaError_t error) {
  if (error == cudaSuccess) return;
  std::fprintf(stderr, "%s\n", cudaGetErrorString(error));
  std::exit(2);
}

template <class T = int>
T* zeros(size_t count) {
  T* memory = nullptr;
  check(cudaMalloc(&memory, count * sizeof(T)));
  check(cudaMemset(memory, 0, count * sizeof(T)));
  check(cudaDeviceSynchronize());
  return memory;
}

inline volatile int* pinned_zero() {
  int* word = nullptr;
  check(cudaMallocHost(&word, sizeof(int)));
  *word = 0;
  return word;
}

template <class T>
std::vector<T> fetch(const T* memory, size_t count) {
  std::vector<T> values(count);
  check(cudaMemcpy(values.data(), memory, count * sizeof(T), cudaMemcpyDeviceToHost));
  return values;
}

inline cudaStream_t new_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreate(&stream));
  return stream;
}

inline void order(cudaStream_t first, cudaStream_t second) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreate(&event));
  check(cudaEventRecord(event, first));
  check(cudaStreamWaitEvent(second, event));
}

static __global__ void successor(volatile int* out, const int* in) { *out = *in + 1; }

__device__ inline unsigned thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }
