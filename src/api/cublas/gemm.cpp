// The entry points of gemm for one matrix.

#include "api/cublas/routines.h"
#include "support/error.h"

namespace softwarp::api::cublas {
namespace {

cudaDataType real(cudaDataType type) {
  if (is_complex(to_type(type))) throw Error(Status::NotSupported, "C must be of a real type");
  return type;
}

}  // namespace

cublasStatus_t cublasSgemm_v2(cublasHandle_t handle, cublasOperation_t on_a, cublasOperation_t on_b,
                              int m, int n, int k, const float* alpha, const float* a, int lda,
                              const float* b, int ldb, const float* beta, float* c, int ldc) {
  return gemm(handle, {on_a, on_b, m, n, k}, alpha, array(a, lda), array(b, ldb), beta,
              array(c, ldc));
}

cublasStatus_t cublasSgemm_v2_64(cublasHandle_t handle, cublasOperation_t on_a,
                                 cublasOperation_t on_b, int64_t m, int64_t n, int64_t k,
                                 const float* alpha, const float* a, int64_t lda, const float* b,
                                 int64_t ldb, const float* beta, float* c, int64_t ldc) {
  return gemm(handle, {on_a, on_b, m, n, k}, alpha, array(a, lda), array(b, ldb), beta,
              array(c, ldc));
}

cublasStatus_t cublasDgemm_v2(cublasHandle_t handle, cublasOperation_t on_a, cublasOperation_t on_b,
                              int m, int n, int k, const double* alpha, const double* a, int lda,
                              const double* b, int ldb, const double* beta, double* c, int ldc) {
  return gemm(handle, {on_a, on_b, m, n, k}, alpha, array(a, lda), array(b, ldb), beta,
              array(c, ldc));
}

cublasStatus_t cublasDgemm_v2_64(cublasHandle_t handle, cublasOperation_t on_a,
                                 cublasOperation_t on_b, int64_t m, int64_t n, int64_t k,
                                 const double* alpha, const double* a, int64_t lda, const double* b,
                                 int64_t ldb, const double* beta, double* c, int64_t ldc) {
  return gemm(handle, {on_a, on_b, m, n, k}, alpha, array(a, lda), array(b, ldb), beta,
              array(c, ldc));
}

cublasStatus_t cublasCgemm_v2(cublasHandle_t handle, cublasOperation_t on_a, cublasOperation_t on_b,
                              int m, int n, int k, const cuComplex* alpha, const cuComplex* a,
                              int lda, const cuComplex* b, int ldb, const cuComplex* beta,
                              cuComplex* c, int ldc) {
  return gemm(handle, {on_a, on_b, m, n, k}, alpha, array(a, lda), array(b, ldb), beta,
              array(c, ldc));
}

cublasStatus_t cublasCgemm_v2_64(cublasHandle_t handle, cublasOperation_t on_a,
                                 cublasOperation_t on_b, int64_t m, int64_t n, int64_t k,
                                 const cuComplex* alpha, const cuComplex* a, int64_t lda,
                                 const cuComplex* b, int64_t ldb, const cuComplex* beta,
                                 cuComplex* c, int64_t ldc) {
  return gemm(handle, {on_a, on_b, m, n, k}, alpha, array(a, lda), array(b, ldb), beta,
              array(c, ldc));
}

cublasStatus_t cublasZgemm_v2(cublasHandle_t handle, cublasOperation_t on_a, cublasOperation_t on_b,
                              int m, int n, int k, const cuDoubleComplex* alpha,
                              const cuDoubleComplex* a, int lda, const cuDoubleComplex* b, int ldb,
                              const cuDoubleComplex* beta, cuDoubleComplex* c, int ldc) {
  return gemm(handle, {on_a, on_b, m, n, k}, alpha, array(a, lda), array(b, ldb), beta,
              array(c, ldc));
}

cublasStatus_t cublasZgemm_v2_64(cublasHandle_t handle, cublasOperation_t on_a,
                                 cublasOperation_t on_b, int64_t m, int64_t n, int64_t k,
                                 const cuDoubleComplex* alpha, const cuDoubleComplex* a,
                                 int64_t lda, const cuDoubleComplex* b, int64_t ldb,
                                 const cuDoubleComplex* beta, cuDoubleComplex* c, int64_t ldc) {
  return gemm(handle, {on_a, on_b, m, n, k}, alpha, array(a, lda), array(b, ldb), beta,
              array(c, ldc));
}

cublasStatus_t cublasHgemm(cublasHandle_t handle, cublasOperation_t on_a, cublasOperation_t on_b,
                           int m, int n, int k, const __half* alpha, const __half* a, int lda,
                           const __half* b, int ldb, const __half* beta, __half* c, int ldc) {
  return gemm(handle, {on_a, on_b, m, n, k}, alpha, array(a, lda), array(b, ldb), beta,
              array(c, ldc));
}

cublasStatus_t cublasHgemm_64(cublasHandle_t handle, cublasOperation_t on_a, cublasOperation_t on_b,
                              int64_t m, int64_t n, int64_t k, const __half* alpha, const __half* a,
                              int64_t lda, const __half* b, int64_t ldb, const __half* beta,
                              __half* c, int64_t ldc) {
  return gemm(handle, {on_a, on_b, m, n, k}, alpha, array(a, lda), array(b, ldb), beta,
              array(c, ldc));
}

cublasStatus_t cublasSgemmEx(cublasHandle_t handle, cublasOperation_t on_a, cublasOperation_t on_b,
                             int m, int n, int k, const float* alpha, const void* a,
                             cudaDataType a_type, int lda, const void* b, cudaDataType b_type,
                             int ldb, const float* beta, void* c, cudaDataType c_type, int ldc) {
  return gemm(handle, {on_a, on_b, m, n, k}, alpha, {a, a_type, lda}, {b, b_type, ldb}, beta,
              {c, real(c_type), ldc}, CUBLAS_COMPUTE_32F);
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t on_a, cublasOperation_t on_b,
                            int m, int n, int k, const void* alpha, const void* a,
                            cudaDataType a_type, int lda, const void* b, cudaDataType b_type,
                            int ldb, const void* beta, void* c, cudaDataType c_type, int ldc,
                            cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
  return gemm(handle, {on_a, on_b, m, n, k}, alpha, {a, a_type, lda}, {b, b_type, ldb}, beta,
              {c, c_type, ldc}, compute, algorithm);
}

cublasStatus_t cublasSgemmEx_64(cublasHandle_t handle, cublasOperation_t on_a,
                                cublasOperation_t on_b, int64_t m, int64_t n, int64_t k,
                                const float* alpha, const void* a, cudaDataType a_type, int64_t lda,
                                const void* b, cudaDataType b_type, int64_t ldb, const float* beta,
                                void* c, cudaDataType c_type, int64_t ldc) {
  return gemm(handle, {on_a, on_b, m, n, k}, alpha, {a, a_type, lda}, {b, b_type, ldb}, beta,
              {c, real(c_type), ldc}, CUBLAS_COMPUTE_32F);
}

cublasStatus_t cublasGemmEx_64(cublasHandle_t handle, cublasOperation_t on_a,
                               cublasOperation_t on_b, int64_t m, int64_t n, int64_t k,
                               const void* alpha, const void* a, cudaDataType a_type, int64_t lda,
                               const void* b, cudaDataType b_type, int64_t ldb, const void* beta,
                               void* c, cudaDataType c_type, int64_t ldc,
                               cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
  return gemm(handle, {on_a, on_b, m, n, k}, alpha, {a, a_type, lda}, {b, b_type, ldb}, beta,
              {c, c_type, ldc}, compute, algorithm);
}

}  // namespace softwarp::api::cublas
