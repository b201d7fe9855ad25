#pragma once

// A PAIR is a program with a bug, under its name, and the same without it, under NAME_cured. A
// comment "<- NAME: KIND" marks a line that its finding must name, and "vv NAME: KIND" the
// next line of code.

#include "../programs/check.cuh"

#define PAIR(name)                   \
  static void name(bool cured);      \
  CASE(name) { name(false); }        \
  CASE(name##_cured) { name(true); } \
  static void name(bool cured)

/// Checks the result of a cured program. The other's is undefined.
inline void expect_result(bool cured, const DeviceArray<int>& array,
                          const std::vector<int>& expected) {
  const std::vector<int> values = array.read();
  EXPECT(!cured || values == expected);
}

inline cudaStream_t non_blocking_stream() {
  cudaStream_t stream = nullptr;
  CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}
