#pragma once

#include <array>
#include <cstdint>

#include "api/cublas/declarations.h"

// cuBLASLt's descriptors. A program may keep one in memory of its own, so each is plain data that
// fits the opaque struct of every release. As in NVIDIA's library, values are checked when used.
namespace softwarp::api::cublas {

struct Layout {
  uint32_t type = 0;
  int32_t order = CUBLASLT_ORDER_COL;
  uint64_t rows = 0;
  uint64_t columns = 0;
  int64_t lead = 0;
  int64_t batch_stride = 0;
  int64_t plane_offset = 0;
  int32_t batch_count = 1;
  uint32_t batch_mode = CUBLASLT_BATCH_MODE_STRIDED;
};

struct MatmulSettings {
  int32_t compute_type = 0;
  int32_t scale_type = 0;
  int32_t pointer_mode = CUBLASLT_POINTER_MODE_HOST;
  std::array<int32_t, 3> operations = {};  ///< On A, B and C.
  int32_t fill_mode = CUBLAS_FILL_MODE_FULL;
  uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  const void* bias = nullptr;
  int64_t bias_stride = 0;
  int32_t bias_type = -1;

  // A product that sets one of these is refused.
  std::array<const void*, 6> scale_pointers = {};
  std::array<int64_t, 2> scale_strides = {};

  // These bear only on speed, or on what is refused.
  int32_t sm_count_target = 0;
  int8_t fast_accumulation = 0;
  int32_t batch_invariance = CUBLASLT_BATCH_INVARIANCE_UNSET;
  int32_t aux_type = -1;
  std::array<int32_t, 6> scale_modes = {};
  std::array<int64_t, 7> aux = {};
};

/// Softwarp has one algorithm, which needs no workspace and no alignment, so none of this matters.
struct Preference {
  uint64_t workspace_bytes = 0;
  uint64_t implementation_mask = ~uint64_t{0};
  uint32_t search_mode = CUBLASLT_SEARCH_BEST_FIT;
  uint32_t reduction_mask = CUBLASLT_REDUCTION_SCHEME_MASK;
  std::array<uint32_t, 4> alignments = {256, 256, 256, 256};
  float waves = 0;
  int32_t a_equals_b = 0;
};

/// Each throws Error(InvalidValue) for a descriptor that is null, uninitialised or destroyed.
Layout read(cublasLtMatrixLayout_t layout);
MatmulSettings read(cublasLtMatmulDesc_t settings);
Preference read(cublasLtMatmulPreference_t preference);

}  // namespace softwarp::api::cublas
