// The entry points of gemv and dot.

#include "api/cublas/routines.h"

namespace softwarp::api::cublas {

cublasStatus_t cublasSgemv_v2(cublasHandle_t handle, cublasOperation_t on_a, int m, int n,
                              const float* alpha, const float* a, int lda, const float* x, int incx,
                              const float* beta, float* y, int incy) {
  return gemv(handle, on_a, m, n, alpha, array(a, lda), array(x, incx), beta, array(y, incy));
}

cublasStatus_t cublasSgemv_v2_64(cublasHandle_t handle, cublasOperation_t on_a, int64_t m,
                                 int64_t n, const float* alpha, const float* a, int64_t lda,
                                 const float* x, int64_t incx, const float* beta, float* y,
                                 int64_t incy) {
  return gemv(handle, on_a, m, n, alpha, array(a, lda), array(x, incx), beta, array(y, incy));
}

cublasStatus_t cublasDgemv_v2(cublasHandle_t handle, cublasOperation_t on_a, int m, int n,
                              const double* alpha, const double* a, int lda, const double* x,
                              int incx, const double* beta, double* y, int incy) {
  return gemv(handle, on_a, m, n, alpha, array(a, lda), array(x, incx), beta, array(y, incy));
}

cublasStatus_t cublasDgemv_v2_64(cublasHandle_t handle, cublasOperation_t on_a, int64_t m,
                                 int64_t n, const double* alpha, const double* a, int64_t lda,
                                 const double* x, int64_t incx, const double* beta, double* y,
                                 int64_t incy) {
  return gemv(handle, on_a, m, n, alpha, array(a, lda), array(x, incx), beta, array(y, incy));
}

cublasStatus_t cublasCgemv_v2(cublasHandle_t handle, cublasOperation_t on_a, int m, int n,
                              const cuComplex* alpha, const cuComplex* a, int lda,
                              const cuComplex* x, int incx, const cuComplex* beta, cuComplex* y,
                              int incy) {
  return gemv(handle, on_a, m, n, alpha, array(a, lda), array(x, incx), beta, array(y, incy));
}

cublasStatus_t cublasCgemv_v2_64(cublasHandle_t handle, cublasOperation_t on_a, int64_t m,
                                 int64_t n, const cuComplex* alpha, const cuComplex* a, int64_t lda,
                                 const cuComplex* x, int64_t incx, const cuComplex* beta,
                                 cuComplex* y, int64_t incy) {
  return gemv(handle, on_a, m, n, alpha, array(a, lda), array(x, incx), beta, array(y, incy));
}

cublasStatus_t cublasZgemv_v2(cublasHandle_t handle, cublasOperation_t on_a, int m, int n,
                              const cuDoubleComplex* alpha, const cuDoubleComplex* a, int lda,
                              const cuDoubleComplex* x, int incx, const cuDoubleComplex* beta,
                              cuDoubleComplex* y, int incy) {
  return gemv(handle, on_a, m, n, alpha, array(a, lda), array(x, incx), beta, array(y, incy));
}

cublasStatus_t cublasZgemv_v2_64(cublasHandle_t handle, cublasOperation_t on_a, int64_t m,
                                 int64_t n, const cuDoubleComplex* alpha, const cuDoubleComplex* a,
                                 int64_t lda, const cuDoubleComplex* x, int64_t incx,
                                 const cuDoubleComplex* beta, cuDoubleComplex* y, int64_t incy) {
  return gemv(handle, on_a, m, n, alpha, array(a, lda), array(x, incx), beta, array(y, incy));
}

cublasStatus_t cublasSdot_v2(cublasHandle_t handle, int n, const float* x, int incx, const float* y,
                             int incy, float* result) {
  return dot(handle, CUBLAS_OP_T, n, array(x, incx), array(y, incy), array(result, 1));
}

cublasStatus_t cublasSdot_v2_64(cublasHandle_t handle, int64_t n, const float* x, int64_t incx,
                                const float* y, int64_t incy, float* result) {
  return dot(handle, CUBLAS_OP_T, n, array(x, incx), array(y, incy), array(result, 1));
}

cublasStatus_t cublasDdot_v2(cublasHandle_t handle, int n, const double* x, int incx,
                             const double* y, int incy, double* result) {
  return dot(handle, CUBLAS_OP_T, n, array(x, incx), array(y, incy), array(result, 1));
}

cublasStatus_t cublasDdot_v2_64(cublasHandle_t handle, int64_t n, const double* x, int64_t incx,
                                const double* y, int64_t incy, double* result) {
  return dot(handle, CUBLAS_OP_T, n, array(x, incx), array(y, incy), array(result, 1));
}

cublasStatus_t cublasCdotu_v2(cublasHandle_t handle, int n, const cuComplex* x, int incx,
                              const cuComplex* y, int incy, cuComplex* result) {
  return dot(handle, CUBLAS_OP_T, n, array(x, incx), array(y, incy), array(result, 1));
}

cublasStatus_t cublasCdotu_v2_64(cublasHandle_t handle, int64_t n, const cuComplex* x, int64_t incx,
                                 const cuComplex* y, int64_t incy, cuComplex* result) {
  return dot(handle, CUBLAS_OP_T, n, array(x, incx), array(y, incy), array(result, 1));
}

cublasStatus_t cublasCdotc_v2(cublasHandle_t handle, int n, const cuComplex* x, int incx,
                              const cuComplex* y, int incy, cuComplex* result) {
  return dot(handle, CUBLAS_OP_C, n, array(x, incx), array(y, incy), array(result, 1));
}

cublasStatus_t cublasCdotc_v2_64(cublasHandle_t handle, int64_t n, const cuComplex* x, int64_t incx,
                                 const cuComplex* y, int64_t incy, cuComplex* result) {
  return dot(handle, CUBLAS_OP_C, n, array(x, incx), array(y, incy), array(result, 1));
}

cublasStatus_t cublasZdotu_v2(cublasHandle_t handle, int n, const cuDoubleComplex* x, int incx,
                              const cuDoubleComplex* y, int incy, cuDoubleComplex* result) {
  return dot(handle, CUBLAS_OP_T, n, array(x, incx), array(y, incy), array(result, 1));
}

cublasStatus_t cublasZdotu_v2_64(cublasHandle_t handle, int64_t n, const cuDoubleComplex* x,
                                 int64_t incx, const cuDoubleComplex* y, int64_t incy,
                                 cuDoubleComplex* result) {
  return dot(handle, CUBLAS_OP_T, n, array(x, incx), array(y, incy), array(result, 1));
}

cublasStatus_t cublasZdotc_v2(cublasHandle_t handle, int n, const cuDoubleComplex* x, int incx,
                              const cuDoubleComplex* y, int incy, cuDoubleComplex* result) {
  return dot(handle, CUBLAS_OP_C, n, array(x, incx), array(y, incy), array(result, 1));
}

cublasStatus_t cublasZdotc_v2_64(cublasHandle_t handle, int64_t n, const cuDoubleComplex* x,
                                 int64_t incx, const cuDoubleComplex* y, int64_t incy,
                                 cuDoubleComplex* result) {
  return dot(handle, CUBLAS_OP_C, n, array(x, incx), array(y, incy), array(result, 1));
}

cublasStatus_t cublasDotEx(cublasHandle_t handle, int n, const void* x, cudaDataType x_type,
                           int incx, const void* y, cudaDataType y_type, int incy, void* result,
                           cudaDataType result_type, cudaDataType execution) {
  return dot(handle, CUBLAS_OP_T, n, {x, x_type, incx}, {y, y_type, incy}, {result, result_type, 1},
             execution);
}

cublasStatus_t cublasDotEx_64(cublasHandle_t handle, int64_t n, const void* x, cudaDataType x_type,
                              int64_t incx, const void* y, cudaDataType y_type, int64_t incy,
                              void* result, cudaDataType result_type, cudaDataType execution) {
  return dot(handle, CUBLAS_OP_T, n, {x, x_type, incx}, {y, y_type, incy}, {result, result_type, 1},
             execution);
}

cublasStatus_t cublasDotcEx(cublasHandle_t handle, int n, const void* x, cudaDataType x_type,
                            int incx, const void* y, cudaDataType y_type, int incy, void* result,
                            cudaDataType result_type, cudaDataType execution) {
  return dot(handle, CUBLAS_OP_C, n, {x, x_type, incx}, {y, y_type, incy}, {result, result_type, 1},
             execution);
}

cublasStatus_t cublasDotcEx_64(cublasHandle_t handle, int64_t n, const void* x, cudaDataType x_type,
                               int64_t incx, const void* y, cudaDataType y_type, int64_t incy,
                               void* result, cudaDataType result_type, cudaDataType execution) {
  return dot(handle, CUBLAS_OP_C, n, {x, x_type, incx}, {y, y_type, incy}, {result, result_type, 1},
             execution);
}

}  // namespace softwarp::api::cublas
