#include "api/cublas/routines.h"

#include <algorithm>

#include "api/cublas/handle.h"
#include "api/cublas/product.h"
#include "support/error.h"

namespace softwarp::api::cublas {
namespace {

using hostmath::Type;

void check_size(const char* name, int64_t size) {
  if (size < 0) throw Error(Status::InvalidValue, "{} is negative ({})", name, size);
}

/// The operand that is rows x columns once the operation has been applied.
Operand matrix(const char* name, const Array& stored, cublasOperation_t operation, int64_t rows,
               int64_t columns) {
  if (operation != CUBLAS_OP_N) std::swap(rows, columns);
  Operand operand = by_columns(name, stored.data, to_type(stored.type), rows, columns, stored.step);
  operand.stride = stored.stride;
  operand.listed = stored.listed;
  return apply(operation, operand);
}

/// As in BLAS, a negative increment starts from the far end.
Operand column(const char* name, const Array& stored, int64_t length) {
  Operand operand = by_columns(name, stored.data, to_type(stored.type), 1, 1, 1);
  hostmath::Matrix& m = operand.matrix;
  m.rows = length;
  m.row_step = stored.step;
  m.column_step = 0;
  if (stored.step < 0 && length > 0 && m.data != nullptr) {
    const uint64_t back = static_cast<uint64_t>(length - 1) * stored.step * size_of(m.type);
    m.data = reinterpret_cast<std::byte*>(reinterpret_cast<uintptr_t>(m.data) - back);
  }
  return operand;
}

void check_algorithm(int algorithm) {
  const bool known =
      (algorithm >= CUBLAS_GEMM_DEFAULT && algorithm <= CUBLAS_GEMM_ALGO23) ||
      (algorithm >= CUBLAS_GEMM_DEFAULT_TENSOR_OP && algorithm <= CUBLAS_GEMM_ALGO15_TENSOR_OP) ||
      algorithm == CUBLAS_GEMM_AUTOTUNE;
  if (!known) throw Error(Status::InvalidValue, "there is no algorithm {}", algorithm);
}

/// The manual's conditions on CUBLAS_COMPUTE_32I.
void check_integer_gemm(const Array& a, const Array& b, const Array& c) {
  const auto aligned = [](const Array& factor) {
    return factor.step % 4 == 0 && reinterpret_cast<uintptr_t>(factor.data) % 4 == 0;
  };
  if (c.type != CUDA_R_32I || !aligned(a) || !aligned(b)) {
    throw Error(Status::NotSupported,
                "integer products need C in CUDA_R_32I, and A, B, lda and ldb in multiples of 4");
  }
}

bool on_device(const Handle& handle) { return handle.pointer_mode == CUBLAS_POINTER_MODE_DEVICE; }

}  // namespace

cublasStatus_t gemm(cublasHandle_t handle, const GemmShape& shape, const void* alpha,
                    const Array& a, const Array& b, const void* beta, const Array& c,
                    std::optional<cublasComputeType_t> compute, cublasGemmAlgo_t algorithm) {
  const auto settings = to_handle(handle);
  check_size("m", shape.m);
  check_size("n", shape.n);
  check_size("k", shape.k);
  check_size("the batch count", shape.count);
  check_algorithm(algorithm);
  Product product{.name = "cuBLAS gemm",
                  .a = matrix("A", a, shape.on_a, shape.m, shape.k),
                  .b = matrix("B", b, shape.on_b, shape.k, shape.n),
                  .c = matrix("C", c, CUBLAS_OP_N, shape.m, shape.n),
                  .count = shape.count,
                  .alpha = alpha,
                  .beta = beta,
                  .scales_on_device = on_device(*settings)};
  product.d = product.c;
  const Type result = product.d.matrix.type;
  product.compute =
      under_math_mode(compute.value_or(natural_compute_type(result)), settings->math_mode);
  product.scale_type =
      scale_type(product.compute, product.a.matrix.type, product.b.matrix.type, result);
  if (result == Type::I32 || result == Type::I8) check_integer_gemm(a, b, c);
  return submit(settings->stream, product);
}

cublasStatus_t gemv(cublasHandle_t handle, cublasOperation_t on_a, int64_t m, int64_t n,
                    const void* alpha, const Array& a, const Array& x, const void* beta,
                    const Array& y) {
  const auto settings = to_handle(handle);
  check_size("m", m);
  check_size("n", n);
  if (x.step == 0 || y.step == 0) throw Error(Status::InvalidValue, "incx or incy is zero");
  const Operand op_a = apply(on_a, matrix("A", a, CUBLAS_OP_N, m, n));
  const Operand result = column("y", y, op_a.matrix.rows);
  return submit(settings->stream, {.name = "cuBLAS gemv",
                                   .a = op_a,
                                   .b = column("x", x, op_a.matrix.columns),
                                   .c = result,
                                   .d = result,
                                   .count = op_a.matrix.empty() ? 0 : 1,  // BLAS leaves y alone.
                                   .alpha = alpha,
                                   .beta = beta,
                                   .scale_type = op_a.matrix.type,
                                   .scales_on_device = on_device(*settings)});
}

cublasStatus_t dot(cublasHandle_t handle, cublasOperation_t on_x, int64_t n, const Array& x,
                   const Array& y, const Array& result, std::optional<cudaDataType> execution) {
  static constexpr float kOne = 1;
  static constexpr float kZero = 0;
  const auto settings = to_handle(handle);
  if (result.data == nullptr) throw Error(Status::InvalidValue, "the result pointer is null");
  const Type type = to_type(x.type);
  const cudaDataType sum = type == Type::F16 || type == Type::BF16 ? CUDA_R_32F : x.type;
  if (type == Type::I8 || type == Type::I32 || y.type != x.type || result.type != x.type ||
      execution.value_or(sum) != sum) {
    throw Error(Status::NotSupported,
                "x, y and the result need one floating-point type, summed in at least 32 bits");
  }
  const int64_t length = std::max<int64_t>(n, 0);
  return submit(settings->stream, {.name = "cuBLAS dot",
                                   .a = apply(on_x, column("x", x, length)),
                                   .b = column("y", y, length),
                                   .d = column("the result", result, 1),
                                   .alpha = &kOne,
                                   .beta = &kZero,
                                   .result_on_host = !on_device(*settings)});
}

}  // namespace softwarp::api::cublas
