#pragma once

// All that the CUTLASS kernels share with the rest of the library. They are slow to compile, so
// they include little else.

#include <cuda_runtime_api.h>

#include "fp4/problem.h"

namespace lowbit::fp4_gemm::cutlass_kernels {

struct Kernel {
  int capability;  ///< The only compute capability that it runs on.
  int block;       ///< Values per scale factor: 16 for NVFP4, 32 for MX.
  int tile_m;
  int tile_n;
  int tile_k;
  int cluster_m;
  int cluster_n;
  /// Queues a problem that has been checked. It needs no workspace.
  cudaError_t (*launch)(const Problem& problem, cudaStream_t stream);
};

/// Each kernel calls this as the library loads.
bool register_kernel(const Kernel& kernel) noexcept;

}  // namespace lowbit::fp4_gemm::cutlass_kernels
