#include "api/cublas/precision.h"

#include <array>
#include <optional>

#include "api/math/host_math.h"
#include "support/error.h"
#include "support/refusal.h"

namespace softwarp::api::cublas {
namespace {

using hostmath::Rounding;
using hostmath::Type;

struct NamedType {
  cudaDataType code;
  Type type;
  const char* name;
};

constexpr std::array<NamedType, 12> kTypes = {{
    {CUDA_R_8I, Type::I8, "int8"},
    {CUDA_R_32I, Type::I32, "int32"},
    {CUDA_R_4F_E2M1, Type::E2M1x2, "fp4"},
    {CUDA_R_8F_E4M3, Type::E4M3, "fp8-e4m3"},
    {CUDA_R_8F_E5M2, Type::E5M2, "fp8-e5m2"},
    {CUDA_R_16F, Type::F16, "fp16"},
    {CUDA_R_16BF, Type::BF16, "bf16"},
    {CUDA_R_32F, Type::F32, "fp32"},
    {CUDA_R_64F, Type::F64, "fp64"},
    {CUDA_C_8I, Type::CI8, "complex-int8"},
    {CUDA_C_32F, Type::C32, "complex64"},
    {CUDA_C_64F, Type::C64, "complex128"},
}};

struct Combination {
  cublasComputeType_t compute;
  Type input;
  Type result;
  Type scale;
};

// From the tables of cublasGemmEx and cublasLtMatmul in the cuBLAS manual.
constexpr std::array<Combination, 13> kCombinations = {{
    {CUBLAS_COMPUTE_16F, Type::F16, Type::F16, Type::F16},
    {CUBLAS_COMPUTE_32I, Type::I8, Type::I32, Type::I32},
    {CUBLAS_COMPUTE_32I, Type::I8, Type::I8, Type::F32},
    {CUBLAS_COMPUTE_32F, Type::I8, Type::F32, Type::F32},
    {CUBLAS_COMPUTE_32F, Type::F16, Type::F16, Type::F32},
    {CUBLAS_COMPUTE_32F, Type::F16, Type::F32, Type::F32},
    {CUBLAS_COMPUTE_32F, Type::BF16, Type::BF16, Type::F32},
    {CUBLAS_COMPUTE_32F, Type::BF16, Type::F32, Type::F32},
    {CUBLAS_COMPUTE_32F, Type::F32, Type::F32, Type::F32},
    {CUBLAS_COMPUTE_32F, Type::CI8, Type::C32, Type::C32},
    {CUBLAS_COMPUTE_32F, Type::C32, Type::C32, Type::C32},
    {CUBLAS_COMPUTE_64F, Type::F64, Type::F64, Type::F64},
    {CUBLAS_COMPUTE_64F, Type::C64, Type::C64, Type::C64},
}};

/// Maps a pedantic, fast or emulated compute type to its base type.
cublasComputeType_t base_compute_type(cublasComputeType_t compute) {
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

/// From the manual's tables for fp8 and fp4.
bool is_narrow_combination(const GemmTypes& t) {
  const bool fp4 = t.a == Type::E2M1x2;
  if (!is_narrow(t.a) || !is_narrow(t.b) || fp4 != (t.b == Type::E2M1x2)) return false;
  if (t.a == Type::E5M2 && t.b == Type::E5M2) return false;
  if (t.c != Type::F16 && t.c != Type::BF16) return t.c == Type::F32 && t.d == t.c;
  return t.d == t.c || t.d == t.a || t.d == t.b;
}

void check_card(Type input, cublasComputeType_t compute, unsigned sm) {
  unsigned first = 50;
  if (input == Type::BF16 || compute == CUBLAS_COMPUTE_16F) first = 53;
  if (compute == CUBLAS_COMPUTE_32I) first = 61;
  if (is_narrow(input)) first = input == Type::E2M1x2 ? 100 : 89;
  if (sm >= first) return;
  // Hgemm and GemmEx say ARCH_MISMATCH, where cuBLASLt just finds no algorithm.
  throw CardLimit(is_narrow(input) ? Status::NotSupported : Status::NoKernelImage,
                  "{} GEMM needs compute capability {}.{}, and this card has {}.{}; choose another "
                  "with --gpu",
                  name_of(input), first / 10, first % 10, sm / 10, sm % 10);
}

std::optional<Type> find_scale_type(cublasComputeType_t compute, const GemmTypes& t) {
  if (compute == CUBLAS_COMPUTE_32F && is_narrow_combination(t)) return Type::F32;
  if (t.a != t.b || t.c != t.d) return std::nullopt;
  for (const Combination& each : kCombinations) {
    if (each.compute == base_compute_type(compute) && each.input == t.a && each.result == t.c) {
      return each.scale;
    }
  }
  return std::nullopt;
}

}  // namespace

const char* name_of(Type type) {
  for (const NamedType& each : kTypes) {
    if (each.type == type) return each.name;
  }
  return "";
}

Type to_type(int64_t code) {
  for (const NamedType& each : kTypes) {
    if (each.code == code) return each.type;
  }
  throw Error(Status::NotSupported, "cudaDataType {} is not supported", code);
}

cublasComputeType_t default_compute_type(Type type) {
  if (type == Type::F16) return CUBLAS_COMPUTE_16F;
  return type == Type::F64 || type == Type::C64 ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F;
}

cublasComputeType_t apply_math_mode(cublasComputeType_t compute, cublasMath_t mode) {
  if (compute != CUBLAS_COMPUTE_32F) return compute;
  switch (mode & (CUBLAS_FP64_EMULATED_FIXEDPOINT_MATH - 1)) {
    case CUBLAS_TF32_TENSOR_OP_MATH: return CUBLAS_COMPUTE_32F_FAST_TF32;
    case CUBLAS_TENSOR_OP_MATH: return CUBLAS_COMPUTE_32F_FAST_16F;
    default: return compute;
  }
}

Type scale_type(cublasComputeType_t compute, const GemmTypes& types, unsigned sm) {
  const auto scale = find_scale_type(compute, types);
  if (!scale) {
    throw CardLimit(Status::NotSupported,
                    "compute type {} does not support A in {}, B in {}, C in {} and D in {}",
                    static_cast<int>(compute), name_of(types.a), name_of(types.b), name_of(types.c),
                    name_of(types.d));
  }
  check_card(types.a, base_compute_type(compute), sm);
  return *scale;
}

Rounding input_rounding(cublasComputeType_t compute, Type input, unsigned sm) {
  if (base_compute_type(compute) == CUBLAS_COMPUTE_16F) return Rounding::F16Accumulate;
  if (input != Type::F32 && input != Type::C32) return Rounding::None;
  if (compute == CUBLAS_COMPUTE_32F_FAST_16F && sm >= 70) return Rounding::F16;
  if (compute == CUBLAS_COMPUTE_32F_FAST_16BF && sm >= 80) return Rounding::BF16;
  const bool tf32 = compute == CUBLAS_COMPUTE_32F_FAST_TF32 && allows_tf32(sm);
  return tf32 ? Rounding::TF32 : Rounding::None;
}

}  // namespace softwarp::api::cublas
