#include "api/cublas/precision.h"

#include <array>
#include <cstdlib>
#include <string_view>

#include "support/error.h"

namespace softwarp::api::cublas {
namespace {

using hostmath::Rounding;
using hostmath::Type;

struct NamedType {
  cudaDataType code;
  Type type;
  const char* name;
};

constexpr std::array<NamedType, 8> kTypes = {{
    {CUDA_R_8I, Type::I8, "CUDA_R_8I"},
    {CUDA_R_32I, Type::I32, "CUDA_R_32I"},
    {CUDA_R_16F, Type::F16, "CUDA_R_16F"},
    {CUDA_R_16BF, Type::BF16, "CUDA_R_16BF"},
    {CUDA_R_32F, Type::F32, "CUDA_R_32F"},
    {CUDA_R_64F, Type::F64, "CUDA_R_64F"},
    {CUDA_C_32F, Type::C32, "CUDA_C_32F"},
    {CUDA_C_64F, Type::C64, "CUDA_C_64F"},
}};

const char* name_of(Type type) {
  for (const NamedType& each : kTypes) {
    if (each.type == type) return each.name;
  }
  return "";
}

struct Combination {
  cublasComputeType_t compute;
  Type factor;
  Type result;
  Type scale;
};

// From the tables of cublasGemmEx and cublasLtMatmul in the cuBLAS manual.
constexpr std::array<Combination, 12> kCombinations = {{
    {CUBLAS_COMPUTE_16F, Type::F16, Type::F16, Type::F16},
    {CUBLAS_COMPUTE_32I, Type::I8, Type::I32, Type::I32},
    {CUBLAS_COMPUTE_32I, Type::I8, Type::I8, Type::F32},
    {CUBLAS_COMPUTE_32F, Type::I8, Type::F32, Type::F32},
    {CUBLAS_COMPUTE_32F, Type::F16, Type::F16, Type::F32},
    {CUBLAS_COMPUTE_32F, Type::F16, Type::F32, Type::F32},
    {CUBLAS_COMPUTE_32F, Type::BF16, Type::BF16, Type::F32},
    {CUBLAS_COMPUTE_32F, Type::BF16, Type::F32, Type::F32},
    {CUBLAS_COMPUTE_32F, Type::F32, Type::F32, Type::F32},
    {CUBLAS_COMPUTE_32F, Type::C32, Type::C32, Type::C32},
    {CUBLAS_COMPUTE_64F, Type::F64, Type::F64, Type::F64},
    {CUBLAS_COMPUTE_64F, Type::C64, Type::C64, Type::C64},
}};

/// Without its pedantic, fast or emulated flavour.
cublasComputeType_t plain(cublasComputeType_t compute) {
  switch (compute) {
    case CUBLAS_COMPUTE_16F_PEDANTIC: return CUBLAS_COMPUTE_16F;
    case CUBLAS_COMPUTE_32I_PEDANTIC: return CUBLAS_COMPUTE_32I;
    case CUBLAS_COMPUTE_32F_PEDANTIC:
    case CUBLAS_COMPUTE_32F_FAST_16F:
    case CUBLAS_COMPUTE_32F_FAST_16BF:
    case CUBLAS_COMPUTE_32F_FAST_TF32:
    case CUBLAS_COMPUTE_32F_EMULATED_16BFX9: return CUBLAS_COMPUTE_32F;
    case CUBLAS_COMPUTE_64F_PEDANTIC:
    case CUBLAS_COMPUTE_64F_EMULATED_FIXEDPOINT: return CUBLAS_COMPUTE_64F;
    default: return compute;
  }
}

bool tf32_is_forbidden() {
  static const bool forbidden = [] {
    const char* const value = std::getenv("NVIDIA_TF32_OVERRIDE");
    return value != nullptr && std::string_view(value) == "0";
  }();
  return forbidden;
}

}  // namespace

Type to_type(cudaDataType type) {
  for (const NamedType& each : kTypes) {
    if (each.code == type) return each.type;
  }
  throw Error(Status::NotSupported,
              "cudaDataType {} is not supported; use int8, fp16, bf16, fp32, fp64 or the complex "
              "forms of the last two",
              static_cast<int>(type));
}

cublasComputeType_t natural_compute_type(Type type) {
  if (type == Type::F16) return CUBLAS_COMPUTE_16F;
  return type == Type::F64 || type == Type::C64 ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F;
}

cublasComputeType_t under_math_mode(cublasComputeType_t compute, cublasMath_t mode) {
  if (compute != CUBLAS_COMPUTE_32F) return compute;
  switch (mode & (CUBLAS_FP64_EMULATED_FIXEDPOINT_MATH - 1)) {
    case CUBLAS_TF32_TENSOR_OP_MATH: return CUBLAS_COMPUTE_32F_FAST_TF32;
    case CUBLAS_TENSOR_OP_MATH: return CUBLAS_COMPUTE_32F_FAST_16F;
    default: return compute;
  }
}

Type scale_type(cublasComputeType_t compute, Type a, Type b, Type c) {
  for (const Combination& each : kCombinations) {
    if (each.compute == plain(compute) && each.factor == a && a == b && each.result == c) {
      return each.scale;
    }
  }
  throw Error(Status::NotSupported, "compute type {} does not multiply {} by {} into {}",
              static_cast<int>(compute), name_of(a), name_of(b), name_of(c));
}

Rounding factor_rounding(cublasComputeType_t compute, Type factor, unsigned sm) {
  if (factor != Type::F32 && factor != Type::C32) return Rounding::None;
  if (compute == CUBLAS_COMPUTE_32F_FAST_16F && sm >= 70) return Rounding::F16;
  if (compute == CUBLAS_COMPUTE_32F_FAST_16BF && sm >= 80) return Rounding::BF16;
  const bool tf32 = compute == CUBLAS_COMPUTE_32F_FAST_TF32 && sm >= 80 && !tf32_is_forbidden();
  return tf32 ? Rounding::TF32 : Rounding::None;
}

}  // namespace softwarp::api::cublas
