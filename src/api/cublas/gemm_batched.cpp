// The entry points of gemm for batches, given as arrays of pointers or by strides.

#include "api/cublas/routines.h"

namespace softwarp::api::cublas {

cublasStatus_t cublasSgemmBatched(cublasHandle_t handle, cublasOperation_t on_a,
                                  cublasOperation_t on_b, int m, int n, int k, const float* alpha,
                                  const float* const* a, int lda, const float* const* b, int ldb,
                                  const float* beta, float* const* c, int ldc, int count) {
  return gemm(handle, {on_a, on_b, m, n, k, count}, alpha, listed(a, lda), listed(b, ldb), beta,
              listed(c, ldc));
}

cublasStatus_t cublasSgemmBatched_64(cublasHandle_t handle, cublasOperation_t on_a,
                                     cublasOperation_t on_b, int64_t m, int64_t n, int64_t k,
                                     const float* alpha, const float* const* a, int64_t lda,
                                     const float* const* b, int64_t ldb, const float* beta,
                                     float* const* c, int64_t ldc, int64_t count) {
  return gemm(handle, {on_a, on_b, m, n, k, count}, alpha, listed(a, lda), listed(b, ldb), beta,
              listed(c, ldc));
}

cublasStatus_t cublasDgemmBatched(cublasHandle_t handle, cublasOperation_t on_a,
                                  cublasOperation_t on_b, int m, int n, int k, const double* alpha,
                                  const double* const* a, int lda, const double* const* b, int ldb,
                                  const double* beta, double* const* c, int ldc, int count) {
  return gemm(handle, {on_a, on_b, m, n, k, count}, alpha, listed(a, lda), listed(b, ldb), beta,
              listed(c, ldc));
}

cublasStatus_t cublasDgemmBatched_64(cublasHandle_t handle, cublasOperation_t on_a,
                                     cublasOperation_t on_b, int64_t m, int64_t n, int64_t k,
                                     const double* alpha, const double* const* a, int64_t lda,
                                     const double* const* b, int64_t ldb, const double* beta,
                                     double* const* c, int64_t ldc, int64_t count) {
  return gemm(handle, {on_a, on_b, m, n, k, count}, alpha, listed(a, lda), listed(b, ldb), beta,
              listed(c, ldc));
}

cublasStatus_t cublasCgemmBatched(cublasHandle_t handle, cublasOperation_t on_a,
                                  cublasOperation_t on_b, int m, int n, int k,
                                  const cuComplex* alpha, const cuComplex* const* a, int lda,
                                  const cuComplex* const* b, int ldb, const cuComplex* beta,
                                  cuComplex* const* c, int ldc, int count) {
  return gemm(handle, {on_a, on_b, m, n, k, count}, alpha, listed(a, lda), listed(b, ldb), beta,
              listed(c, ldc));
}

cublasStatus_t cublasCgemmBatched_64(cublasHandle_t handle, cublasOperation_t on_a,
                                     cublasOperation_t on_b, int64_t m, int64_t n, int64_t k,
                                     const cuComplex* alpha, const cuComplex* const* a, int64_t lda,
                                     const cuComplex* const* b, int64_t ldb, const cuComplex* beta,
                                     cuComplex* const* c, int64_t ldc, int64_t count) {
  return gemm(handle, {on_a, on_b, m, n, k, count}, alpha, listed(a, lda), listed(b, ldb), beta,
              listed(c, ldc));
}

cublasStatus_t cublasZgemmBatched(cublasHandle_t handle, cublasOperation_t on_a,
                                  cublasOperation_t on_b, int m, int n, int k,
                                  const cuDoubleComplex* alpha, const cuDoubleComplex* const* a,
                                  int lda, const cuDoubleComplex* const* b, int ldb,
                                  const cuDoubleComplex* beta, cuDoubleComplex* const* c, int ldc,
                                  int count) {
  return gemm(handle, {on_a, on_b, m, n, k, count}, alpha, listed(a, lda), listed(b, ldb), beta,
              listed(c, ldc));
}

cublasStatus_t cublasZgemmBatched_64(cublasHandle_t handle, cublasOperation_t on_a,
                                     cublasOperation_t on_b, int64_t m, int64_t n, int64_t k,
                                     const cuDoubleComplex* alpha, const cuDoubleComplex* const* a,
                                     int64_t lda, const cuDoubleComplex* const* b, int64_t ldb,
                                     const cuDoubleComplex* beta, cuDoubleComplex* const* c,
                                     int64_t ldc, int64_t count) {
  return gemm(handle, {on_a, on_b, m, n, k, count}, alpha, listed(a, lda), listed(b, ldb), beta,
              listed(c, ldc));
}

cublasStatus_t cublasHgemmBatched(cublasHandle_t handle, cublasOperation_t on_a,
                                  cublasOperation_t on_b, int m, int n, int k, const __half* alpha,
                                  const __half* const* a, int lda, const __half* const* b, int ldb,
                                  const __half* beta, __half* const* c, int ldc, int count) {
  return gemm(handle, {on_a, on_b, m, n, k, count}, alpha, listed(a, lda), listed(b, ldb), beta,
              listed(c, ldc));
}

cublasStatus_t cublasHgemmBatched_64(cublasHandle_t handle, cublasOperation_t on_a,
                                     cublasOperation_t on_b, int64_t m, int64_t n, int64_t k,
                                     const __half* alpha, const __half* const* a, int64_t lda,
                                     const __half* const* b, int64_t ldb, const __half* beta,
                                     __half* const* c, int64_t ldc, int64_t count) {
  return gemm(handle, {on_a, on_b, m, n, k, count}, alpha, listed(a, lda), listed(b, ldb), beta,
              listed(c, ldc));
}

cublasStatus_t cublasGemmBatchedEx(cublasHandle_t handle, cublasOperation_t on_a,
                                   cublasOperation_t on_b, int m, int n, int k, const void* alpha,
                                   const void* const* a, cudaDataType a_type, int lda,
                                   const void* const* b, cudaDataType b_type, int ldb,
                                   const void* beta, void* const* c, cudaDataType c_type, int ldc,
                                   int count, cublasComputeType_t compute,
                                   cublasGemmAlgo_t algorithm) {
  return gemm(handle, {on_a, on_b, m, n, k, count}, alpha, listed(a, a_type, lda),
              listed(b, b_type, ldb), beta, listed(c, c_type, ldc), compute, algorithm);
}

cublasStatus_t cublasGemmBatchedEx_64(cublasHandle_t handle, cublasOperation_t on_a,
                                      cublasOperation_t on_b, int64_t m, int64_t n, int64_t k,
                                      const void* alpha, const void* const* a, cudaDataType a_type,
                                      int64_t lda, const void* const* b, cudaDataType b_type,
                                      int64_t ldb, const void* beta, void* const* c,
                                      cudaDataType c_type, int64_t ldc, int64_t count,
                                      cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
  return gemm(handle, {on_a, on_b, m, n, k, count}, alpha, listed(a, a_type, lda),
              listed(b, b_type, ldb), beta, listed(c, c_type, ldc), compute, algorithm);
}

cublasStatus_t cublasSgemmStridedBatched(cublasHandle_t handle, cublasOperation_t on_a,
                                         cublasOperation_t on_b, int m, int n, int k,
                                         const float* alpha, const float* a, int lda,
                                         long long stride_a, const float* b, int ldb,
                                         long long stride_b, const float* beta, float* c, int ldc,
                                         long long stride_c, int count) {
  return gemm(handle, {on_a, on_b, m, n, k, count}, alpha, array(a, lda, stride_a),
              array(b, ldb, stride_b), beta, array(c, ldc, stride_c));
}

cublasStatus_t cublasSgemmStridedBatched_64(cublasHandle_t handle, cublasOperation_t on_a,
                                            cublasOperation_t on_b, int64_t m, int64_t n, int64_t k,
                                            const float* alpha, const float* a, int64_t lda,
                                            long long stride_a, const float* b, int64_t ldb,
                                            long long stride_b, const float* beta, float* c,
                                            int64_t ldc, long long stride_c, int64_t count) {
  return gemm(handle, {on_a, on_b, m, n, k, count}, alpha, array(a, lda, stride_a),
              array(b, ldb, stride_b), beta, array(c, ldc, stride_c));
}

cublasStatus_t cublasDgemmStridedBatched(cublasHandle_t handle, cublasOperation_t on_a,
                                         cublasOperation_t on_b, int m, int n, int k,
                                         const double* alpha, const double* a, int lda,
                                         long long stride_a, const double* b, int ldb,
                                         long long stride_b, const double* beta, double* c, int ldc,
                                         long long stride_c, int count) {
  return gemm(handle, {on_a, on_b, m, n, k, count}, alpha, array(a, lda, stride_a),
              array(b, ldb, stride_b), beta, array(c, ldc, stride_c));
}

cublasStatus_t cublasDgemmStridedBatched_64(cublasHandle_t handle, cublasOperation_t on_a,
                                            cublasOperation_t on_b, int64_t m, int64_t n, int64_t k,
                                            const double* alpha, const double* a, int64_t lda,
                                            long long stride_a, const double* b, int64_t ldb,
                                            long long stride_b, const double* beta, double* c,
                                            int64_t ldc, long long stride_c, int64_t count) {
  return gemm(handle, {on_a, on_b, m, n, k, count}, alpha, array(a, lda, stride_a),
              array(b, ldb, stride_b), beta, array(c, ldc, stride_c));
}

cublasStatus_t cublasCgemmStridedBatched(cublasHandle_t handle, cublasOperation_t on_a,
                                         cublasOperation_t on_b, int m, int n, int k,
                                         const cuComplex* alpha, const cuComplex* a, int lda,
                                         long long stride_a, const cuComplex* b, int ldb,
                                         long long stride_b, const cuComplex* beta, cuComplex* c,
                                         int ldc, long long stride_c, int count) {
  return gemm(handle, {on_a, on_b, m, n, k, count}, alpha, array(a, lda, stride_a),
              array(b, ldb, stride_b), beta, array(c, ldc, stride_c));
}

cublasStatus_t cublasCgemmStridedBatched_64(cublasHandle_t handle, cublasOperation_t on_a,
                                            cublasOperation_t on_b, int64_t m, int64_t n, int64_t k,
                                            const cuComplex* alpha, const cuComplex* a, int64_t lda,
                                            long long stride_a, const cuComplex* b, int64_t ldb,
                                            long long stride_b, const cuComplex* beta, cuComplex* c,
                                            int64_t ldc, long long stride_c, int64_t count) {
  return gemm(handle, {on_a, on_b, m, n, k, count}, alpha, array(a, lda, stride_a),
              array(b, ldb, stride_b), beta, array(c, ldc, stride_c));
}

cublasStatus_t cublasZgemmStridedBatched(cublasHandle_t handle, cublasOperation_t on_a,
                                         cublasOperation_t on_b, int m, int n, int k,
                                         const cuDoubleComplex* alpha, const cuDoubleComplex* a,
                                         int lda, long long stride_a, const cuDoubleComplex* b,
                                         int ldb, long long stride_b, const cuDoubleComplex* beta,
                                         cuDoubleComplex* c, int ldc, long long stride_c,
                                         int count) {
  return gemm(handle, {on_a, on_b, m, n, k, count}, alpha, array(a, lda, stride_a),
              array(b, ldb, stride_b), beta, array(c, ldc, stride_c));
}

cublasStatus_t cublasZgemmStridedBatched_64(cublasHandle_t handle, cublasOperation_t on_a,
                                            cublasOperation_t on_b, int64_t m, int64_t n, int64_t k,
                                            const cuDoubleComplex* alpha, const cuDoubleComplex* a,
                                            int64_t lda, long long stride_a,
                                            const cuDoubleComplex* b, int64_t ldb,
                                            long long stride_b, const cuDoubleComplex* beta,
                                            cuDoubleComplex* c, int64_t ldc, long long stride_c,
                                            int64_t count) {
  return gemm(handle, {on_a, on_b, m, n, k, count}, alpha, array(a, lda, stride_a),
              array(b, ldb, stride_b), beta, array(c, ldc, stride_c));
}

cublasStatus_t cublasHgemmStridedBatched(cublasHandle_t handle, cublasOperation_t on_a,
                                         cublasOperation_t on_b, int m, int n, int k,
                                         const __half* alpha, const __half* a, int lda,
                                         long long stride_a, const __half* b, int ldb,
                                         long long stride_b, const __half* beta, __half* c, int ldc,
                                         long long stride_c, int count) {
  return gemm(handle, {on_a, on_b, m, n, k, count}, alpha, array(a, lda, stride_a),
              array(b, ldb, stride_b), beta, array(c, ldc, stride_c));
}

cublasStatus_t cublasHgemmStridedBatched_64(cublasHandle_t handle, cublasOperation_t on_a,
                                            cublasOperation_t on_b, int64_t m, int64_t n, int64_t k,
                                            const __half* alpha, const __half* a, int64_t lda,
                                            long long stride_a, const __half* b, int64_t ldb,
                                            long long stride_b, const __half* beta, __half* c,
                                            int64_t ldc, long long stride_c, int64_t count) {
  return gemm(handle, {on_a, on_b, m, n, k, count}, alpha, array(a, lda, stride_a),
              array(b, ldb, stride_b), beta, array(c, ldc, stride_c));
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t on_a,
                                          cublasOperation_t on_b, int m, int n, int k,
                                          const void* alpha, const void* a, cudaDataType a_type,
                                          int lda, long long stride_a, const void* b,
                                          cudaDataType b_type, int ldb, long long stride_b,
                                          const void* beta, void* c, cudaDataType c_type, int ldc,
                                          long long stride_c, int count,
                                          cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
  return gemm(handle, {on_a, on_b, m, n, k, count}, alpha, {a, a_type, lda, stride_a},
              {b, b_type, ldb, stride_b}, beta, {c, c_type, ldc, stride_c}, compute, algorithm);
}

cublasStatus_t cublasGemmStridedBatchedEx_64(
    cublasHandle_t handle, cublasOperation_t on_a, cublasOperation_t on_b, int64_t m, int64_t n,
    int64_t k, const void* alpha, const void* a, cudaDataType a_type, int64_t lda,
    long long stride_a, const void* b, cudaDataType b_type, int64_t ldb, long long stride_b,
    const void* beta, void* c, cudaDataType c_type, int64_t ldc, long long stride_c, int64_t count,
    cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
  return gemm(handle, {on_a, on_b, m, n, k, count}, alpha, {a, a_type, lda, stride_a},
              {b, b_type, ldb, stride_b}, beta, {c, c_type, ldc, stride_c}, compute, algorithm);
}

}  // namespace softwarp::api::cublas
