#pragma once

#include <cstdint>
#include <optional>

#include "api/cublas/declarations.h"
#include "api/cublas/precision.h"

// The BLAS routines, each written once for all of its types and integer widths.
namespace softwarp::api::cublas {

/// A matrix or vector argument, or a batch of them.
struct Array {
  const void* data;
  cudaDataType type;
  int64_t step;         ///< A matrix's leading dimension, or a vector's increment.
  int64_t stride = 0;   ///< From item to item.
  bool listed = false;  ///< `data` is an array of pointers to the items.
};

template <class T>
Array array(const T* data, int64_t step, int64_t stride = 0) {
  return {data, data_type<T>(), step, stride};
}

inline Array listed(const void* items, cudaDataType type, int64_t lead) {
  return {items, type, lead, 0, true};
}

template <class T>
Array listed(const T* const* items, int64_t lead) {
  return listed(items, data_type<T>(), lead);
}

struct GemmShape {
  cublasOperation_t on_a;
  cublasOperation_t on_b;
  int64_t m;
  int64_t n;
  int64_t k;
  int64_t count = 1;
};

/// The last two arguments are those of the Ex forms.
cublasStatus_t gemm(cublasHandle_t handle, const GemmShape& shape, const void* alpha,
                    const Array& a, const Array& b, const void* beta, const Array& c,
                    std::optional<cublasComputeType_t> compute = std::nullopt,
                    cublasGemmAlgo_t algorithm = CUBLAS_GEMM_DEFAULT);

cublasStatus_t gemv(cublasHandle_t handle, cublasOperation_t on_a, int64_t m, int64_t n,
                    const void* alpha, const Array& a, const Array& x, const void* beta,
                    const Array& y);

/// `on_x` is CUBLAS_OP_C to conjugate x, and otherwise CUBLAS_OP_T.
cublasStatus_t dot(cublasHandle_t handle, cublasOperation_t on_x, int64_t n, const Array& x,
                   const Array& y, const Array& result,
                   std::optional<cudaDataType> execution = std::nullopt);

}  // namespace softwarp::api::cublas
