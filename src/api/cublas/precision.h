#pragma once

#include "api/cublas/declarations.h"
#include "hostmath/base/convert.h"
#include "hostmath/base/matrix.h"

// Which types may be multiplied, and how precisely. `sm` is the card's compute capability, such as
// 80 for 8.0.
namespace softwarp::api::cublas {

/// Takes a cudaDataType. Throws Error(NotSupported) for one that Softwarp does not compute in.
hostmath::Type to_type(int64_t code);

/// A string literal, such as "bf16".
const char* name_of(hostmath::Type type);

/// The compute type of a routine with a type prefix, such as cublasSgemm.
cublasComputeType_t default_compute_type(hostmath::Type type);

/// The compute type that results when the handle's math mode is applied.
cublasComputeType_t apply_math_mode(cublasComputeType_t compute, cublasMath_t mode);

struct GemmTypes {
  hostmath::Type a;
  hostmath::Type b;
  hostmath::Type c;
  hostmath::Type d;
};

/// The type of alpha and beta. Throws unless cuBLAS has this combination on this card.
hostmath::Type scale_type(cublasComputeType_t compute, const GemmTypes& types, unsigned sm);

/// The format to which the card's tensor cores round A and B, or their running sums.
hostmath::Rounding input_rounding(cublasComputeType_t compute, hostmath::Type input, unsigned sm);

}  // namespace softwarp::api::cublas
