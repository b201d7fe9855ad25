#pragma once

#include <array>
#include <cstdint>

#include "api/cublas/declarations.h"
#include "api/cublas/operand.h"

// cuBLASLt's descriptors. A program may keep one in memory of its own, so each is plain data that
// fits the opaque struct of every release. As in NVIDIA's library, values are checked when used.
namespace softwarp::api::cublas {

struct Layout {
  uint32_t type = 0;
  int32_t order = CUBLASLT_ORDER_COL;
  uint64_t rows = 0;
  uint64_t columns = 0;
  int64_t ld = 0;
  int64_t batch_stride = 0;
  int64_t plane_offset = 0;
  int32_t batch_count = 1;
  uint32_t batch_mode = CUBLASLT_BATCH_MODE_STRIDED;
};

/// The matrices that may have scale factors. The matmul writes those of kDOut
/// (D_OUT_SCALE_POINTER).
enum ScaledMatrix : uint8_t { kA, kB, kC, kD, kDOut, kAux, kScaledMatrixCount };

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
  int32_t aux_type = -1;
  void* aux = nullptr;
  int64_t aux_ld = 0;
  int64_t aux_stride = 0;
  int64_t alpha_vector_stride = 0;

  std::array<const void*, kScaledMatrixCount> scales = {};
  std::array<int32_t, kScaledMatrixCount> scale_modes = {};
  void* d_amax = nullptr;
  void* aux_amax = nullptr;

  std::array<int64_t, 2> scalar_strides =
      {};  ///< Of alpha and beta. Only grouped batches have them.

  // These affect only a card's speed and rounding.
  int32_t sm_count_target = 0;
  int8_t fast_accumulation = 0;
  int32_t batch_invariance = CUBLASLT_BATCH_INVARIANCE_UNSET;
  const void* emulation = nullptr;
};

struct TransformSettings {
  int32_t scale_type = 0;
  int32_t pointer_mode = CUBLASLT_POINTER_MODE_HOST;
  std::array<int32_t, 2> operations = {};  ///< On A and B.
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
TransformSettings read(cublasLtMatrixTransformDesc_t settings);

/// The matrix or batch that a layout describes, after the operation. With `broadcasts`, a leading
/// dimension of zero makes every column (or row) the same. The sizes of an fp4 matrix are in values
/// here, not yet in bytes.
Operand lt_operand(const char* name, cublasLtMatrixLayout_t layout, const void* data,
                   int32_t operation, int64_t count, bool broadcasts = false);

}  // namespace softwarp::api::cublas
