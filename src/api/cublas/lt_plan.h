#pragma once

#include <array>

#include "api/cublas/batched_gemm.h"
#include "api/cublas/lt_descriptors.h"
#include "api/cublas/precision.h"
#include "hostmath/blas/fused_gemm.h"

namespace softwarp::api::cublas {

struct LtMatrix {
  cublasLtMatrixLayout_t layout;
  const void* data = nullptr;
};

/// What the descriptors of a cublasLtMatmul ask for. Nothing in it has been checked against memory.
struct Plan {
  MatmulSettings settings;
  BatchedGemm gemm = {};
  Type scale = Type::F32;  ///< Of alpha and beta.

  /// The epilogue and the scaling. The matrices, and scales read from the device, are added for
  /// each batch item.
  hostmath::FusedGemm fused = {};
  Operand aux = {};
  Operand bias_gradient = {};

  [[nodiscard]] GemmTypes types() const {
    return {gemm.a.matrix.type, gemm.b.matrix.type, gemm.c.matrix.type, gemm.d.matrix.type};
  }
};

/// Throws what a card of this compute capability would refuse, by the manual's rules. A null layout
/// of C is D's.
Plan make_plan(unsigned sm, cublasLtMatmulDesc_t descriptor, const LtMatrix& a, const LtMatrix& b,
               LtMatrix c, const LtMatrix& d);

/// Throws unless the algorithm was made by this library.
void check_algorithm(const cublasLtMatmulAlgo_t* algorithm);

}  // namespace softwarp::api::cublas
