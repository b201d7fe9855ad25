#pragma once

#include <atomic>
#include <memory>

#include "api/cublas/declarations.h"
#include "api/math/host_math.h"

namespace softwarp::api::cublas {

/// The settings of a cublasHandle_t.
struct Handle {
  const device::Context* context = nullptr;
  std::atomic<cudaStream_t> stream = nullptr;
  std::atomic<cublasPointerMode_t> pointer_mode = CUBLAS_POINTER_MODE_HOST;
  std::atomic<cublasMath_t> math_mode = CUBLAS_DEFAULT_MATH;
  // Kept for the program to read back. No result depends on them.
  std::atomic<cublasAtomicsMode_t> atomics_mode = CUBLAS_ATOMICS_NOT_ALLOWED;
  std::atomic<cublasEmulationStrategy_t> emulation_strategy = CUBLAS_EMULATION_STRATEGY_DEFAULT;
  std::atomic<int> sm_count_target = 0;
};

/// Throws Error(NotInitialized) for a handle that was never created or has been destroyed.
std::shared_ptr<Handle> to_handle(cublasHandle_t handle);

/// The same check for cuBLASLt, which also takes cuBLAS's handles.
void check_handle(cublasLtHandle_t handle);

}  // namespace softwarp::api::cublas
