#pragma once

// cuBLASLt is loaded on first use, so that lowbit's other parts run without it.

#include <cublasLt.h>

#include <string>

// clang-format off
#define LOWBIT_CUBLASLT_FUNCTIONS(X) \
  X(Create) X(Destroy) X(GetStatusName) X(Matmul) X(MatmulAlgoGetHeuristic) \
  X(MatmulDescCreate) X(MatmulDescDestroy) X(MatmulDescSetAttribute) \
  X(MatmulPreferenceCreate) X(MatmulPreferenceDestroy) X(MatmulPreferenceSetAttribute) \
  X(MatrixLayoutCreate) X(MatrixLayoutDestroy)
// clang-format on

namespace lowbit::fp4_gemm::cublaslt_kernels {

struct Library {
  static const Library& get();

  /// Throws unless `status` is success. `action` continues "cuBLASLt cannot ...".
  void check(cublasStatus_t status, const char* action) const;

  /// Why it cannot be used, or "" if it can.
  std::string failure;

#define LOWBIT_DECLARE(name) decltype(&::cublasLt##name) cublasLt##name = nullptr;
  LOWBIT_CUBLASLT_FUNCTIONS(LOWBIT_DECLARE)
#undef LOWBIT_DECLARE
};

}  // namespace lowbit::fp4_gemm::cublaslt_kernels
