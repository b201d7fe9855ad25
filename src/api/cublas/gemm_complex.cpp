// The entry points of gemm that only complex types have. The 3m forms ask for Gauss's shortcut,
// which bears on speed; here they compute the ordinary product.

#include "api/cublas/routines.h"
#include "support/error.h"

namespace softwarp::api::cublas {
namespace {

cudaDataType complex(cudaDataType type) {
  if (type != CUDA_C_32F) throw Error(Status::NotSupported, "C must be of type CUDA_C_32F");
  return type;
}

}  // namespace

cublasStatus_t cublasCgemm3m(cublasHandle_t handle, cublasOperation_t on_a, cublasOperation_t on_b,
                             int m, int n, int k, const cuComplex* alpha, const cuComplex* a,
                             int lda, const cuComplex* b, int ldb, const cuComplex* beta,
                             cuComplex* c, int ldc) {
  return gemm(handle, {on_a, on_b, m, n, k}, alpha, array(a, lda), array(b, ldb), beta,
              array(c, ldc));
}

cublasStatus_t cublasCgemm3m_64(cublasHandle_t handle, cublasOperation_t on_a,
                                cublasOperation_t on_b, int64_t m, int64_t n, int64_t k,
                                const cuComplex* alpha, const cuComplex* a, int64_t lda,
                                const cuComplex* b, int64_t ldb, const cuComplex* beta,
                                cuComplex* c, int64_t ldc) {
  return gemm(handle, {on_a, on_b, m, n, k}, alpha, array(a, lda), array(b, ldb), beta,
              array(c, ldc));
}

cublasStatus_t cublasZgemm3m(cublasHandle_t handle, cublasOperation_t on_a, cublasOperation_t on_b,
                             int m, int n, int k, const cuDoubleComplex* alpha,
                             const cuDoubleComplex* a, int lda, const cuDoubleComplex* b, int ldb,
                             const cuDoubleComplex* beta, cuDoubleComplex* c, int ldc) {
  return gemm(handle, {on_a, on_b, m, n, k}, alpha, array(a, lda), array(b, ldb), beta,
              array(c, ldc));
}

cublasStatus_t cublasZgemm3m_64(cublasHandle_t handle, cublasOperation_t on_a,
                                cublasOperation_t on_b, int64_t m, int64_t n, int64_t k,
                                const cuDoubleComplex* alpha, const cuDoubleComplex* a, int64_t lda,
                                const cuDoubleComplex* b, int64_t ldb, const cuDoubleComplex* beta,
                                cuDoubleComplex* c, int64_t ldc) {
  return gemm(handle, {on_a, on_b, m, n, k}, alpha, array(a, lda), array(b, ldb), beta,
              array(c, ldc));
}

cublasStatus_t cublasCgemm3mBatched(cublasHandle_t handle, cublasOperation_t on_a,
                                    cublasOperation_t on_b, int m, int n, int k,
                                    const cuComplex* alpha, const cuComplex* const* a, int lda,
                                    const cuComplex* const* b, int ldb, const cuComplex* beta,
                                    cuComplex* const* c, int ldc, int count) {
  return gemm(handle, {on_a, on_b, m, n, k, count}, alpha, listed(a, lda), listed(b, ldb), beta,
              listed(c, ldc));
}

cublasStatus_t cublasCgemm3mBatched_64(cublasHandle_t handle, cublasOperation_t on_a,
                                       cublasOperation_t on_b, int64_t m, int64_t n, int64_t k,
                                       const cuComplex* alpha, const cuComplex* const* a,
                                       int64_t lda, const cuComplex* const* b, int64_t ldb,
                                       const cuComplex* beta, cuComplex* const* c, int64_t ldc,
                                       int64_t count) {
  return gemm(handle, {on_a, on_b, m, n, k, count}, alpha, listed(a, lda), listed(b, ldb), beta,
              listed(c, ldc));
}

cublasStatus_t cublasCgemm3mStridedBatched(cublasHandle_t handle, cublasOperation_t on_a,
                                           cublasOperation_t on_b, int m, int n, int k,
                                           const cuComplex* alpha, const cuComplex* a, int lda,
                                           long long stride_a, const cuComplex* b, int ldb,
                                           long long stride_b, const cuComplex* beta, cuComplex* c,
                                           int ldc, long long stride_c, int count) {
  return gemm(handle, {on_a, on_b, m, n, k, count}, alpha, array(a, lda, stride_a),
              array(b, ldb, stride_b), beta, array(c, ldc, stride_c));
}

cublasStatus_t cublasCgemm3mStridedBatched_64(cublasHandle_t handle, cublasOperation_t on_a,
                                              cublasOperation_t on_b, int64_t m, int64_t n,
                                              int64_t k, const cuComplex* alpha, const cuComplex* a,
                                              int64_t lda, long long stride_a, const cuComplex* b,
                                              int64_t ldb, long long stride_b,
                                              const cuComplex* beta, cuComplex* c, int64_t ldc,
                                              long long stride_c, int64_t count) {
  return gemm(handle, {on_a, on_b, m, n, k, count}, alpha, array(a, lda, stride_a),
              array(b, ldb, stride_b), beta, array(c, ldc, stride_c));
}

cublasStatus_t cublasCgemmEx(cublasHandle_t handle, cublasOperation_t on_a, cublasOperation_t on_b,
                             int m, int n, int k, const cuComplex* alpha, const void* a,
                             cudaDataType a_type, int lda, const void* b, cudaDataType b_type,
                             int ldb, const cuComplex* beta, void* c, cudaDataType c_type,
                             int ldc) {
  return gemm(handle, {on_a, on_b, m, n, k}, alpha, {a, a_type, lda}, {b, b_type, ldb}, beta,
              {c, complex(c_type), ldc});
}

cublasStatus_t cublasCgemmEx_64(cublasHandle_t handle, cublasOperation_t on_a,
                                cublasOperation_t on_b, int64_t m, int64_t n, int64_t k,
                                const cuComplex* alpha, const void* a, cudaDataType a_type,
                                int64_t lda, const void* b, cudaDataType b_type, int64_t ldb,
                                const cuComplex* beta, void* c, cudaDataType c_type, int64_t ldc) {
  return gemm(handle, {on_a, on_b, m, n, k}, alpha, {a, a_type, lda}, {b, b_type, ldb}, beta,
              {c, complex(c_type), ldc});
}

cublasStatus_t cublasCgemm3mEx(cublasHandle_t handle, cublasOperation_t on_a,
                               cublasOperation_t on_b, int m, int n, int k, const cuComplex* alpha,
                               const void* a, cudaDataType a_type, int lda, const void* b,
                               cudaDataType b_type, int ldb, const cuComplex* beta, void* c,
                               cudaDataType c_type, int ldc) {
  return gemm(handle, {on_a, on_b, m, n, k}, alpha, {a, a_type, lda}, {b, b_type, ldb}, beta,
              {c, complex(c_type), ldc});
}

cublasStatus_t cublasCgemm3mEx_64(cublasHandle_t handle, cublasOperation_t on_a,
                                  cublasOperation_t on_b, int64_t m, int64_t n, int64_t k,
                                  const cuComplex* alpha, const void* a, cudaDataType a_type,
                                  int64_t lda, const void* b, cudaDataType b_type, int64_t ldb,
                                  const cuComplex* beta, void* c, cudaDataType c_type,
                                  int64_t ldc) {
  return gemm(handle, {on_a, on_b, m, n, k}, alpha, {a, a_type, lda}, {b, b_type, ldb}, beta,
              {c, complex(c_type), ldc});
}

}  // namespace softwarp::api::cublas
