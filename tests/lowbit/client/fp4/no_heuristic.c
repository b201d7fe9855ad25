/* A cuBLASLt whose heuristic finds nothing. It says so in each of the two ways that NVIDIA's does.
 */

#include <cublasLt.h>

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t problem,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted,
                                              cublasLtMatmulHeuristicResult_t results[],
                                              int* found) {
  (void)handle, (void)problem, (void)a, (void)b, (void)c, (void)d, (void)preference, (void)results;
  *found = 0;
  return wanted % 2 ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_SUPPORTED;
}
