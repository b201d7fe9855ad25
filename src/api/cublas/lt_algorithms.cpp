// Softwarp has one algorithm. It takes every id and configuration, which on a card choose among
// kernels, so programs that name their own still run.

#include <atomic>
#include <bit>

#include "api/arguments/handles.h"
#include "api/cublas/handle.h"
#include "api/cublas/lt_attributes.h"
#include "api/cublas/lt_plan.h"
#include "support/refusal.h"

namespace softwarp::api::cublas {
namespace {

/// A cublasLtMatmulAlgo_t. Programs may store it, so the magic number's last byte is a version.
struct Algorithm {
  static constexpr uint64_t kMagic = 0x5357'416c'676f'0001;

  uint64_t magic = kMagic;
  int32_t id = 0;
  uint32_t tile = CUBLASLT_MATMUL_TILE_UNDEFINED;
  int32_t splits = 1;
  uint32_t reduction = CUBLASLT_REDUCTION_SCHEME_NONE;
  uint32_t swizzling = 0;
  uint32_t option = 0;
  uint32_t stages = CUBLASLT_MATMUL_STAGES_UNDEFINED;
  uint16_t inner_shape = CUBLASLT_MATMUL_INNER_SHAPE_UNDEFINED;
  uint16_t cluster_shape = CUBLASLT_CLUSTER_SHAPE_AUTO;
  uint64_t numerical_flags = 0;
  std::array<uint64_t, 2> unused = {};
};

static_assert(sizeof(Algorithm) == sizeof(cublasLtMatmulAlgo_t));

Algorithm read(const cublasLtMatmulAlgo_t* opaque) {
  if (opaque == nullptr || opaque->data[0] != Algorithm::kMagic) {
    throw Error(Status::InvalidValue,
                "the algorithm is not from this library's heuristic or cublasLtMatmulAlgoInit");
  }
  return std::bit_cast<Algorithm>(*opaque);
}

Bytes field(Algorithm& a, int attribute) {
  switch (attribute) {
    case CUBLASLT_ALGO_CONFIG_ID: return bytes_of(a.id);
    case CUBLASLT_ALGO_CONFIG_TILE_ID: return bytes_of(a.tile);
    case CUBLASLT_ALGO_CONFIG_SPLITK_NUM: return bytes_of(a.splits);
    case CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME: return bytes_of(a.reduction);
    case CUBLASLT_ALGO_CONFIG_CTA_SWIZZLING: return bytes_of(a.swizzling);
    case CUBLASLT_ALGO_CONFIG_CUSTOM_OPTION: return bytes_of(a.option);
    case CUBLASLT_ALGO_CONFIG_STAGES_ID: return bytes_of(a.stages);
    case CUBLASLT_ALGO_CONFIG_INNER_SHAPE_ID: return bytes_of(a.inner_shape);
    case CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID: return bytes_of(a.cluster_shape);
    default: throw unknown_attribute(attribute);
  }
}

/// The capability attributes that are 32-bit values.
uint32_t capability(int attribute) {
  switch (attribute) {
    case CUBLASLT_ALGO_CAP_STRIDED_BATCH_SUPPORT:
    case CUBLASLT_ALGO_CAP_OUT_OF_PLACE_RESULT_SUPPORT:
    case CUBLASLT_ALGO_CAP_POINTER_ARRAY_BATCH_SUPPORT:
    case CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_A_BYTES:
    case CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_B_BYTES:
    case CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_C_BYTES:
    case CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_D_BYTES: return 1;
    case CUBLASLT_ALGO_CAP_SPLITK_SUPPORT:
    case CUBLASLT_ALGO_CAP_REDUCTION_SCHEME_MASK:
    case CUBLASLT_ALGO_CAP_CTA_SWIZZLING_SUPPORT:
    case CUBLASLT_ALGO_CAP_UPLO_SUPPORT:
    case CUBLASLT_ALGO_CAP_CUSTOM_OPTION_MAX:
    case CUBLASLT_ALGO_CAP_CUSTOM_MEMORY_ORDER:
    case CUBLASLT_ALGO_CAP_LD_NEGATIVE:
    case CUBLASLT_ALGO_CAP_FLOATING_POINT_EMULATION_SUPPORT:
    case CUBLASLT_ALGO_CAP_POINTER_ARRAY_GROUPED_SUPPORT: return 0;
    case CUBLASLT_ALGO_CAP_POINTER_MODE_MASK:
      return 2 * CUBLASLT_POINTER_MODE_MASK_ALPHA_DEVICE_VECTOR_BETA_HOST - 1;
    case CUBLASLT_ALGO_CAP_EPILOGUE_MASK: return 2 * CUBLASLT_EPILOGUE_BGRADB - 1;
    default: throw unknown_attribute(attribute);
  }
}

uint64_t numerical_flags(Type input, hostmath::Rounding rounding) {
  const auto in_fp32 = [](uint64_t input_flag) {
    return CUBLASLT_NUMERICAL_IMPL_FLAGS_FMA | CUBLASLT_NUMERICAL_IMPL_FLAGS_ACCUMULATOR_32F |
           input_flag;
  };
  if (rounding == hostmath::Rounding::F16Accumulate) {
    return CUBLASLT_NUMERICAL_IMPL_FLAGS_FMA | CUBLASLT_NUMERICAL_IMPL_FLAGS_ACCUMULATOR_16F |
           CUBLASLT_NUMERICAL_IMPL_FLAGS_INPUT_16F;
  }
  if (rounding == hostmath::Rounding::TF32)
    return in_fp32(CUBLASLT_NUMERICAL_IMPL_FLAGS_INPUT_TF32);
  if (rounding == hostmath::Rounding::F16) input = Type::F16;
  if (rounding == hostmath::Rounding::BF16) input = Type::BF16;
  switch (real_type(input)) {
    case Type::I8:
      return CUBLASLT_NUMERICAL_IMPL_FLAGS_FMA | CUBLASLT_NUMERICAL_IMPL_FLAGS_ACCUMULATOR_32I |
             CUBLASLT_NUMERICAL_IMPL_FLAGS_INPUT_8I;
    case Type::F64:
      return CUBLASLT_NUMERICAL_IMPL_FLAGS_FMA | CUBLASLT_NUMERICAL_IMPL_FLAGS_ACCUMULATOR_64F |
             CUBLASLT_NUMERICAL_IMPL_FLAGS_INPUT_64F;
    case Type::E4M3: return in_fp32(CUBLASLT_NUMERICAL_IMPL_FLAGS_INPUT_8F_E4M3);
    case Type::E5M2: return in_fp32(CUBLASLT_NUMERICAL_IMPL_FLAGS_INPUT_8F_E5M2);
    case Type::F16: return in_fp32(CUBLASLT_NUMERICAL_IMPL_FLAGS_INPUT_16F);
    case Type::BF16: return in_fp32(CUBLASLT_NUMERICAL_IMPL_FLAGS_INPUT_16BF);
    case Type::F32: return in_fp32(CUBLASLT_NUMERICAL_IMPL_FLAGS_INPUT_32F);
    default: return in_fp32(0);
  }
}

/// Throws Error(NotSupported) unless the current card multiplies these types.
Algorithm for_types(cublasComputeType_t compute, cudaDataType scale,
                    const std::array<cudaDataType, 4>& codes) {
  const GemmTypes types{to_type(codes[0]), to_type(codes[1]), to_type(codes[2]), to_type(codes[3])};
  const unsigned sm = MathStream(nullptr).sm();
  if (scale_type(compute, types, sm) != to_type(scale)) {
    throw CardLimit(Status::NotSupported, "scale type {} does not match these data types",
                    int{scale});
  }
  return {.numerical_flags = numerical_flags(types.a, input_rounding(compute, types.a, sm))};
}

void describe(cublasLtMatmulHeuristicResult_t& result) {
  result.workspaceSize = 0;
  result.state = CUBLAS_STATUS_SUCCESS;
  result.wavesCount = 1;
}

// There is no search to remember, so this is only kept for the program to read back.
std::atomic<size_t> cache_capacity = 8192;

}  // namespace

void check_algorithm(const cublasLtMatmulAlgo_t* algorithm) { read(algorithm); }

cublasStatus_t cublasLtMatmulAlgoGetHeuristicForStream(
    cublasLtHandle_t handle, cublasLtMatmulDesc_t descriptor, cublasLtMatrixLayout_t a,
    cublasLtMatrixLayout_t b, cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
    cublasLtMatmulPreference_t preference, int wanted, cublasLtMatmulHeuristicResult_t* results,
    int* found, cudaStream_t stream) {
  check_handle(handle);
  out(found, "returnAlgoCount") = 0;
  if (wanted <= 0)
    throw Error(Status::InvalidValue, "requestedAlgoCount must be positive, not {}", wanted);
  const bool by_id = cublas::read(preference).search_mode == CUBLASLT_SEARCH_LIMITED_BY_ALGO_ID;
  const Plan plan = make_plan(MathStream(stream).sm(), descriptor, {a}, {b}, {c}, {d});
  const Algorithm algorithm{.id = by_id ? read(&out(results, "heuristicResultsArray").algo).id : 0,
                            .numerical_flags = numerical_flags(plan.types().a, plan.gemm.rounding)};
  out(results, "heuristicResultsArray") = {};
  results->algo = std::bit_cast<cublasLtMatmulAlgo_t>(algorithm);
  describe(*results);
  for (int i = 1; i < wanted; ++i) results[i].state = CUBLAS_STATUS_NOT_INITIALIZED;
  *found = 1;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle,
                                              cublasLtMatmulDesc_t descriptor,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted,
                                              cublasLtMatmulHeuristicResult_t* results,
                                              int* found) {
  return cublas::cublasLtMatmulAlgoGetHeuristicForStream(handle, descriptor, a, b, c, d, preference,
                                                         wanted, results, found, nullptr);
}

cublasStatus_t cublasLtMatmulAlgoCheckForStream(cublasLtHandle_t handle,
                                                cublasLtMatmulDesc_t descriptor,
                                                cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                                cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                                const cublasLtMatmulAlgo_t* algorithm,
                                                cublasLtMatmulHeuristicResult_t* result,
                                                cudaStream_t stream) {
  check_handle(handle);
  read(algorithm);
  make_plan(MathStream(stream).sm(), descriptor, {a}, {b}, {c}, {d});
  describe(out(result, "result"));
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoCheck(cublasLtHandle_t handle, cublasLtMatmulDesc_t descriptor,
                                       cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                       cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                       const cublasLtMatmulAlgo_t* algorithm,
                                       cublasLtMatmulHeuristicResult_t* result) {
  return cublas::cublasLtMatmulAlgoCheckForStream(handle, descriptor, a, b, c, d, algorithm, result,
                                                  nullptr);
}

cublasStatus_t cublasLtMatmulAlgoGetIds(cublasLtHandle_t handle, cublasComputeType_t compute,
                                        cudaDataType scale, cudaDataType a, cudaDataType b,
                                        cudaDataType c, cudaDataType d, int wanted, int* ids,
                                        int* found) {
  check_handle(handle);
  out(found, "returnAlgoCount") = 0;
  if (wanted <= 0)
    throw Error(Status::InvalidValue, "requestedAlgoCount must be positive, not {}", wanted);
  int& first = out(ids, "algoIdsArray");
  try {
    first = for_types(compute, scale, {a, b, c, d}).id;
    *found = 1;
  } catch (const Error& error) {
    // Finding no algorithm is a successful result.
    if (error.status() != Status::NotSupported && error.status() != Status::NoKernelImage) throw;
  }
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoInit(cublasLtHandle_t handle, cublasComputeType_t compute,
                                      cudaDataType scale, cudaDataType a, cudaDataType b,
                                      cudaDataType c, cudaDataType d, int id,
                                      cublasLtMatmulAlgo_t* opaque) {
  check_handle(handle);
  if (id < 0) throw Error(Status::InvalidValue, "invalid algorithm {}", id);
  Algorithm algorithm = for_types(compute, scale, {a, b, c, d});
  algorithm.id = id;
  out(opaque, "algo") = std::bit_cast<cublasLtMatmulAlgo_t>(algorithm);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoConfigSetAttribute(cublasLtMatmulAlgo_t* opaque,
                                                    cublasLtMatmulAlgoConfigAttributes_t attribute,
                                                    const void* buffer, size_t size) {
  Algorithm algorithm = read(opaque);
  if (attribute == CUBLASLT_ALGO_CONFIG_ID) {
    throw Error(Status::InvalidValue, "only cublasLtMatmulAlgoInit sets an algorithm's id");
  }
  set_bytes(field(algorithm, attribute), buffer, size);
  *opaque = std::bit_cast<cublasLtMatmulAlgo_t>(algorithm);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoConfigGetAttribute(const cublasLtMatmulAlgo_t* opaque,
                                                    cublasLtMatmulAlgoConfigAttributes_t attribute,
                                                    void* buffer, size_t size, size_t* written) {
  Algorithm algorithm = read(opaque);
  get_bytes(field(algorithm, attribute), buffer, size, written);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoCapGetAttribute(const cublasLtMatmulAlgo_t* opaque,
                                                 cublasLtMatmulAlgoCapAttributes_t attribute,
                                                 void* buffer, size_t size, size_t* written) {
  Algorithm algorithm = read(opaque);
  if (attribute == CUBLASLT_ALGO_CAP_TILE_IDS || attribute == CUBLASLT_ALGO_CAP_STAGES_IDS) {
    if (size == 0 || written != nullptr) out(written, "sizeWritten") = 0;  // Both lists are empty.
  } else if (attribute == CUBLASLT_ALGO_CAP_NUMERICAL_IMPL_FLAGS) {
    get_bytes(bytes_of(algorithm.numerical_flags), buffer, size, written);
  } else {
    uint32_t value = capability(attribute);
    get_bytes(bytes_of(value), buffer, size, written);
  }
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtHeuristicsCacheGetCapacity(size_t* capacity) {
  out(capacity, "capacity") = cache_capacity;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtHeuristicsCacheSetCapacity(size_t capacity) {
  cache_capacity = capacity;
  return CUBLAS_STATUS_SUCCESS;
}

}  // namespace softwarp::api::cublas
