#pragma once

#include <type_traits>

#include "api/cublas/declarations.h"
#include "hostmath/convert.h"
#include "hostmath/matrix.h"

// Which types may be multiplied, and how precisely.
namespace softwarp::api::cublas {

template <class T>
constexpr cudaDataType data_type() {
  if (std::is_same_v<T, __half>) return CUDA_R_16F;
  if (std::is_same_v<T, float>) return CUDA_R_32F;
  if (std::is_same_v<T, double>) return CUDA_R_64F;
  return std::is_same_v<T, cuComplex> ? CUDA_C_32F : CUDA_C_64F;
}

/// Throws Error(NotSupported) for a type that Softwarp does not multiply.
hostmath::Type to_type(cudaDataType type);

/// The compute type of the routines that are named for their type.
cublasComputeType_t natural_compute_type(hostmath::Type type);

/// What a handle's math mode makes of a compute type.
cublasComputeType_t under_math_mode(cublasComputeType_t compute, cublasMath_t mode);

/// The type of alpha and beta. Throws Error(NotSupported) unless cuBLAS has this combination.
hostmath::Type scale_type(cublasComputeType_t compute, hostmath::Type a, hostmath::Type b,
                          hostmath::Type c);

/// What a card of this compute capability (80 for 8.0) rounds the factors to.
hostmath::Rounding factor_rounding(cublasComputeType_t compute, hostmath::Type factor, unsigned sm);

}  // namespace softwarp::api::cublas
