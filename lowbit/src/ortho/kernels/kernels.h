#pragma once

// The ortho layer's kernels. Each load_ function loads kernels ahead of their first launch, and
// each run_ function launches them.

#include <cstdint>

#include "common/card.h"
#include "lowbit/matrix.h"
#include "ortho/kernels/layout.h"

namespace lowbit::ortho {

constexpr int kFirstTensorCoreArch = 75;

/// One call's arguments, already checked. M is at least 1.
struct Problem {
  DeviceWeights weights;
  const void* x;
  void* y;
  int64_t x_stride;
  int64_t y_stride;
  DataType x_type;
  DataType y_type;
  int m;
  float alpha;  ///< Also 0 if the residual is empty.
  float input_scale;
  bool x_aligned;  ///< Rows start on 16 bytes, and K is a multiple of 8.
};

void load_small_batch(const Card& card);
void run_small_batch(const Problem& problem, cudaStream_t stream);

void load_cuda_core(const Card& card);
void run_cuda_core(const Problem& problem, cudaStream_t stream);

void load_prepare(const Card& card);
void run_prepare(const Problem& problem, const PreparedInput& input, cudaStream_t stream);

/// Returns the compute capability that the kernels were compiled for.
int load_tensor_core(const Card& card);
void run_tensor_core(const Problem& problem, const PreparedInput& input, const Card& card,
                     cudaStream_t stream);

}  // namespace lowbit::ortho
