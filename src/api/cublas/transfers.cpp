// Vectors and matrices to and from the device. A vector is a matrix of one row.

#include <algorithm>
#include <optional>

#include "api/cublas/declarations.h"
#include "api/entry/status_codes.h"
#include "api/runtime/declarations.h"
#include "support/error.h"

namespace softwarp::api::cublas {
namespace {

size_t bytes(int64_t elements, int64_t size) {
  size_t product = 0;
  if (__builtin_mul_overflow(elements, size, &product)) {
    throw Error(Status::InvalidValue, "{} elements of {} bytes overflow size_t", elements, size);
  }
  return product;
}

cublasStatus_t transfer(cudaMemcpyKind kind, int64_t rows, int64_t columns, int64_t size,
                        const void* from, int64_t from_ld, void* to, int64_t to_ld,
                        std::optional<cudaStream_t> stream = std::nullopt) {
  require(rows >= 0 && columns >= 0, "a size is negative ({})", std::min(rows, columns));
  require(size > 0, "elemSize must be positive, not {}", size);
  const int64_t least = std::max<int64_t>(columns > 1 ? rows : 1, 1);
  require(from_ld >= least,
          "the source's increment or leading dimension is {}, but must be at least {}", from_ld,
          least);
  require(to_ld >= least,
          "the destination's increment or leading dimension is {}, but must be at least {}", to_ld,
          least);
  if (rows == 0 || columns == 0) return CUBLAS_STATUS_SUCCESS;
  const size_t width = bytes(rows, size);
  const size_t from_pitch = std::max(bytes(from_ld, size), width);
  const size_t to_pitch = std::max(bytes(to_ld, size), width);
  try {
    if (stream) {
      runtime::cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, width, columns, kind, *stream);
    } else {
      runtime::cudaMemcpy2D(to, to_pitch, from, from_pitch, width, columns, kind);
    }
  } catch (const Error& error) {
    if (error.status() != Status::InvalidValue) throw;
    throw Error(own_status(CUBLAS_STATUS_MAPPING_ERROR), "{}", error.message());
  }
  return CUBLAS_STATUS_SUCCESS;
}

}  // namespace

cublasStatus_t cublasSetVector(int n, int size, const void* x, int incx, void* y, int incy) {
  return transfer(cudaMemcpyHostToDevice, 1, n, size, x, incx, y, incy);
}

cublasStatus_t cublasSetMatrix(int rows, int columns, int size, const void* a, int lda, void* b,
                               int ldb) {
  return transfer(cudaMemcpyHostToDevice, rows, columns, size, a, lda, b, ldb);
}

cublasStatus_t cublasSetVector_64(int64_t n, int64_t size, const void* x, int64_t incx, void* y,
                                  int64_t incy) {
  return transfer(cudaMemcpyHostToDevice, 1, n, size, x, incx, y, incy);
}

cublasStatus_t cublasSetMatrix_64(int64_t rows, int64_t columns, int64_t size, const void* a,
                                  int64_t lda, void* b, int64_t ldb) {
  return transfer(cudaMemcpyHostToDevice, rows, columns, size, a, lda, b, ldb);
}

cublasStatus_t cublasSetVectorAsync(int n, int size, const void* x, int incx, void* y, int incy,
                                    cudaStream_t stream) {
  return transfer(cudaMemcpyHostToDevice, 1, n, size, x, incx, y, incy, stream);
}

cublasStatus_t cublasSetMatrixAsync(int rows, int columns, int size, const void* a, int lda,
                                    void* b, int ldb, cudaStream_t stream) {
  return transfer(cudaMemcpyHostToDevice, rows, columns, size, a, lda, b, ldb, stream);
}

cublasStatus_t cublasSetVectorAsync_64(int64_t n, int64_t size, const void* x, int64_t incx,
                                       void* y, int64_t incy, cudaStream_t stream) {
  return transfer(cudaMemcpyHostToDevice, 1, n, size, x, incx, y, incy, stream);
}

cublasStatus_t cublasSetMatrixAsync_64(int64_t rows, int64_t columns, int64_t size, const void* a,
                                       int64_t lda, void* b, int64_t ldb, cudaStream_t stream) {
  return transfer(cudaMemcpyHostToDevice, rows, columns, size, a, lda, b, ldb, stream);
}

cublasStatus_t cublasGetVector(int n, int size, const void* x, int incx, void* y, int incy) {
  return transfer(cudaMemcpyDeviceToHost, 1, n, size, x, incx, y, incy);
}

cublasStatus_t cublasGetMatrix(int rows, int columns, int size, const void* a, int lda, void* b,
                               int ldb) {
  return transfer(cudaMemcpyDeviceToHost, rows, columns, size, a, lda, b, ldb);
}

cublasStatus_t cublasGetVector_64(int64_t n, int64_t size, const void* x, int64_t incx, void* y,
                                  int64_t incy) {
  return transfer(cudaMemcpyDeviceToHost, 1, n, size, x, incx, y, incy);
}

cublasStatus_t cublasGetMatrix_64(int64_t rows, int64_t columns, int64_t size, const void* a,
                                  int64_t lda, void* b, int64_t ldb) {
  return transfer(cudaMemcpyDeviceToHost, rows, columns, size, a, lda, b, ldb);
}

cublasStatus_t cublasGetVectorAsync(int n, int size, const void* x, int incx, void* y, int incy,
                                    cudaStream_t stream) {
  return transfer(cudaMemcpyDeviceToHost, 1, n, size, x, incx, y, incy, stream);
}

cublasStatus_t cublasGetMatrixAsync(int rows, int columns, int size, const void* a, int lda,
                                    void* b, int ldb, cudaStream_t stream) {
  return transfer(cudaMemcpyDeviceToHost, rows, columns, size, a, lda, b, ldb, stream);
}

cublasStatus_t cublasGetVectorAsync_64(int64_t n, int64_t size, const void* x, int64_t incx,
                                       void* y, int64_t incy, cudaStream_t stream) {
  return transfer(cudaMemcpyDeviceToHost, 1, n, size, x, incx, y, incy, stream);
}

cublasStatus_t cublasGetMatrixAsync_64(int64_t rows, int64_t columns, int64_t size, const void* a,
                                       int64_t lda, void* b, int64_t ldb, cudaStream_t stream) {
  return transfer(cudaMemcpyDeviceToHost, rows, columns, size, a, lda, b, ldb, stream);
}

}  // namespace softwarp::api::cublas
