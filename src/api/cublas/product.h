#pragma once

#include <cstdint>

#include "api/cublas/declarations.h"
#include "hostmath/gemm.h"

namespace softwarp::api::cublas {

/// One matrix of a product, or one for each item of a batch.
struct Operand {
  const char* name = "";
  hostmath::Matrix matrix;  ///< The first item's. If `listed`, its data is the array of pointers.
  int64_t stride = 0;       ///< In elements, from item to item.
  bool listed = false;
};

/// A matrix as it is stored, by columns. Throws Error(InvalidValue) if `lead` is too short.
Operand by_columns(const char* name, const void* data, hostmath::Type type, int64_t rows,
                   int64_t columns, int64_t lead);

/// op(operand). Throws Error(InvalidValue) for an unknown operation.
Operand apply(cublasOperation_t operation, Operand operand);

/// What gemm, gemv, dot and cublasLtMatmul all come down to: a batch of hostmath::Gemm.
struct Product {
  const char* name = "";  ///< A string literal.
  Operand a = {};
  Operand b = {};
  Operand c = {};
  Operand d = {};
  Operand bias = {};
  int64_t count = 1;
  const void* alpha = nullptr;
  const void* beta = nullptr;
  hostmath::Type scale_type = hostmath::Type::F32;
  bool scales_on_device = false;
  bool result_on_host = false;  ///< Then the call waits for it.
  cublasComputeType_t compute = CUBLAS_COMPUTE_32F;
  hostmath::Activation activation = hostmath::Activation::None;
};

/// Puts the product on the stream. Throws Error(InvalidValue), having changed nothing, if it would
/// touch memory that a kernel could not, or leave an allocation. Pointers that are themselves in
/// device memory can only be checked when it runs, and a bad one is a sticky error.
cublasStatus_t submit(cudaStream_t stream, const Product& product);

}  // namespace softwarp::api::cublas
