#include "api/cublas/lt_descriptors.h"

#include <cstring>
#include <deque>
#include <mutex>
#include <unordered_set>

#include "api/arguments/handles.h"
#include "api/cublas/lt_attributes.h"
#include "api/cublas/precision.h"
#include "api/math/host_math.h"

namespace softwarp::api::cublas {
namespace {

Bytes field(Layout& layout, int attribute) {
  switch (attribute) {
    case CUBLASLT_MATRIX_LAYOUT_TYPE: return bytes_of(layout.type);
    case CUBLASLT_MATRIX_LAYOUT_ORDER: return bytes_of(layout.order);
    case CUBLASLT_MATRIX_LAYOUT_ROWS: return bytes_of(layout.rows);
    case CUBLASLT_MATRIX_LAYOUT_COLS: return bytes_of(layout.columns);
    case CUBLASLT_MATRIX_LAYOUT_LD: return bytes_of(layout.ld);
    case CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT: return bytes_of(layout.batch_count);
    case CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET: return bytes_of(layout.batch_stride);
    case CUBLASLT_MATRIX_LAYOUT_PLANE_OFFSET: return bytes_of(layout.plane_offset);
    case CUBLASLT_MATRIX_LAYOUT_BATCH_MODE: return bytes_of(layout.batch_mode);
    default: throw unknown_attribute(attribute);
  }
}

Bytes field(MatmulSettings& s, int attribute) {
  switch (attribute) {
    case CUBLASLT_MATMUL_DESC_COMPUTE_TYPE: return bytes_of(s.compute_type);
    case CUBLASLT_MATMUL_DESC_SCALE_TYPE: return bytes_of(s.scale_type);
    case CUBLASLT_MATMUL_DESC_POINTER_MODE: return bytes_of(s.pointer_mode);
    case CUBLASLT_MATMUL_DESC_TRANSA: return bytes_of(s.operations[0]);
    case CUBLASLT_MATMUL_DESC_TRANSB: return bytes_of(s.operations[1]);
    case CUBLASLT_MATMUL_DESC_TRANSC: return bytes_of(s.operations[2]);
    case CUBLASLT_MATMUL_DESC_FILL_MODE: return bytes_of(s.fill_mode);
    case CUBLASLT_MATMUL_DESC_EPILOGUE: return bytes_of(s.epilogue);
    case CUBLASLT_MATMUL_DESC_BIAS_POINTER: return bytes_of(s.bias);
    case CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE: return bytes_of(s.bias_stride);
    case CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE: return bytes_of(s.bias_type);
    case CUBLASLT_MATMUL_DESC_A_SCALE_POINTER: return bytes_of(s.scales[kA]);
    case CUBLASLT_MATMUL_DESC_B_SCALE_POINTER: return bytes_of(s.scales[kB]);
    case CUBLASLT_MATMUL_DESC_C_SCALE_POINTER: return bytes_of(s.scales[kC]);
    case CUBLASLT_MATMUL_DESC_D_SCALE_POINTER: return bytes_of(s.scales[kD]);
    case CUBLASLT_MATMUL_DESC_D_OUT_SCALE_POINTER: return bytes_of(s.scales[kDOut]);
    case CUBLASLT_MATMUL_DESC_AMAX_D_POINTER: return bytes_of(s.d_amax);
    case CUBLASLT_MATMUL_DESC_ALPHA_BATCH_STRIDE: return bytes_of(s.scalar_strides[0]);
    case CUBLASLT_MATMUL_DESC_BETA_BATCH_STRIDE: return bytes_of(s.scalar_strides[1]);
    case CUBLASLT_MATMUL_DESC_SM_COUNT_TARGET: return bytes_of(s.sm_count_target);
    case CUBLASLT_MATMUL_DESC_FAST_ACCUM: return bytes_of(s.fast_accumulation);
    case CUBLASLT_MATMUL_DESC_BATCH_INVARIANCE_FLAGS: return bytes_of(s.batch_invariance);
    case CUBLASLT_MATMUL_DESC_A_SCALE_MODE: return bytes_of(s.scale_modes[kA]);
    case CUBLASLT_MATMUL_DESC_B_SCALE_MODE: return bytes_of(s.scale_modes[kB]);
    case CUBLASLT_MATMUL_DESC_C_SCALE_MODE: return bytes_of(s.scale_modes[kC]);
    case CUBLASLT_MATMUL_DESC_D_SCALE_MODE: return bytes_of(s.scale_modes[kD]);
    case CUBLASLT_MATMUL_DESC_D_OUT_SCALE_MODE: return bytes_of(s.scale_modes[kDOut]);
    case CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_SCALE_MODE: return bytes_of(s.scale_modes[kAux]);
    case CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_DATA_TYPE: return bytes_of(s.aux_type);
    case CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER: return bytes_of(s.aux);
    case CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD: return bytes_of(s.aux_ld);
    case CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE: return bytes_of(s.aux_stride);
    case CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_SCALE_POINTER: return bytes_of(s.scales[kAux]);
    case CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_AMAX_POINTER: return bytes_of(s.aux_amax);
    case CUBLASLT_MATMUL_DESC_ALPHA_VECTOR_BATCH_STRIDE: return bytes_of(s.alpha_vector_stride);
    case CUBLASLT_MATMUL_DESC_EMULATION_DESCRIPTOR: return bytes_of(s.emulation);
    default: throw unknown_attribute(attribute);
  }
}

Bytes field(Preference& p, int attribute) {
  switch (attribute) {
    case CUBLASLT_MATMUL_PREF_SEARCH_MODE: return bytes_of(p.search_mode);
    case CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES: return bytes_of(p.workspace_bytes);
    case CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK: return bytes_of(p.reduction_mask);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES: return bytes_of(p.alignments[0]);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES: return bytes_of(p.alignments[1]);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES: return bytes_of(p.alignments[2]);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES: return bytes_of(p.alignments[3]);
    case CUBLASLT_MATMUL_PREF_MAX_WAVES_COUNT: return bytes_of(p.waves);
    case CUBLASLT_MATMUL_PREF_IMPL_MASK: return bytes_of(p.implementation_mask);
    case CUBLASLT_MATMUL_PREF_A_EQUALS_B: return bytes_of(p.a_equals_b);
    default: throw unknown_attribute(attribute);
  }
}

Bytes field(TransformSettings& s, int attribute) {
  switch (attribute) {
    case CUBLASLT_MATRIX_TRANSFORM_DESC_SCALE_TYPE: return bytes_of(s.scale_type);
    case CUBLASLT_MATRIX_TRANSFORM_DESC_POINTER_MODE: return bytes_of(s.pointer_mode);
    case CUBLASLT_MATRIX_TRANSFORM_DESC_TRANSA: return bytes_of(s.operations[0]);
    case CUBLASLT_MATRIX_TRANSFORM_DESC_TRANSB: return bytes_of(s.operations[1]);
    default: throw unknown_attribute(attribute);
  }
}

/// Stores a T at the start of NVIDIA's opaque struct, followed by a magic number that identifies
/// the descriptor's type.
template <class T, class Opaque, uint64_t Magic>
class Descriptor {
 public:
  static constexpr size_t kBytes = sizeof(T) + sizeof(uint64_t);

  static cublasStatus_t initialize(Opaque* opaque, size_t size, const T& value) {
    require_non_null(opaque, "the descriptor");
    require(size >= kBytes, Status::OutOfMemory, "size is {}, but the descriptor needs {} bytes",
            size, kBytes);
    std::memcpy(opaque->data, &value, sizeof(T));
    magic(opaque) = Magic;
    return CUBLAS_STATUS_SUCCESS;
  }

  static cublasStatus_t create(Opaque** result, const T& value) {
    refuse_after_fork();
    Opaque*& opaque = out(result, "the result pointer");
    opaque = device::global<Slots>().take();
    return initialize(opaque, sizeof(Opaque), value);
  }

  static cublasStatus_t destroy(Opaque* opaque) {
    refuse_after_fork();
    if (opaque != nullptr) device::global<Slots>().release(opaque);
    return CUBLAS_STATUS_SUCCESS;
  }

  static T read(Opaque* opaque) {
    if (opaque == nullptr || magic(opaque) != Magic) throw not_a_descriptor();
    T value;
    std::memcpy(static_cast<void*>(&value), opaque->data, sizeof(T));
    return value;
  }

  static cublasStatus_t set(Opaque* opaque, int attribute, const void* buffer, size_t size) {
    T value = read(opaque);
    set_bytes(field(value, attribute), buffer, size);
    return initialize(opaque, kBytes, value);
  }

  static cublasStatus_t get(Opaque* opaque, int attribute, void* buffer, size_t size,
                            size_t* written) {
    T value = read(opaque);
    get_bytes(field(value, attribute), buffer, size, written);
    return CUBLAS_STATUS_SUCCESS;
  }

 private:
  /// Slots are never freed and are reused late, so that a destroyed descriptor is recognised.
  class Slots {
   public:
    Opaque* take() {
      const std::scoped_lock lock(mutex_);
      while (free_.size() < kQuarantineSize) free_.push_front(&all_.emplace_back());
      Opaque* const slot = free_.front();
      free_.pop_front();
      taken_.insert(slot);
      return slot;
    }

    void release(Opaque* slot) {
      const std::scoped_lock lock(mutex_);
      if (taken_.erase(slot) == 0) throw not_a_descriptor();
      magic(slot) = 0;
      free_.push_back(slot);
    }

   private:
    static constexpr size_t kQuarantineSize = 64;
    std::mutex mutex_;
    std::deque<Opaque> all_;
    std::deque<Opaque*> free_;
    std::unordered_set<Opaque*> taken_;
  };

  static uint64_t& magic(Opaque* opaque) { return opaque->data[sizeof(T) / sizeof(uint64_t)]; }

  static Error not_a_descriptor() {
    return {Status::InvalidValue, "a descriptor is null, was never created, or has been destroyed"};
  }
};

using Layouts = Descriptor<Layout, cublasLtMatrixLayoutOpaque_t, 0x5357'4c61'796f'7574>;
using Matmuls = Descriptor<MatmulSettings, cublasLtMatmulDescOpaque_t, 0x5357'4d61'746d'756c>;
using Preferences = Descriptor<Preference, cublasLtMatmulPreferenceOpaque_t, 0x5357'5072'6566'6572>;
using Transforms =
    Descriptor<TransformSettings, cublasLtMatrixTransformDescOpaque_t, 0x5357'5472'616e'7366>;

// The sizes in cuBLAS 12, which are the smallest.
static_assert(Layouts::kBytes <= 64 && Matmuls::kBytes <= 256 && Preferences::kBytes <= 64);

}  // namespace

Layout read(cublasLtMatrixLayout_t layout) { return Layouts::read(layout); }
MatmulSettings read(cublasLtMatmulDesc_t settings) { return Matmuls::read(settings); }
Preference read(cublasLtMatmulPreference_t preference) { return Preferences::read(preference); }
TransformSettings read(cublasLtMatrixTransformDesc_t settings) {
  return Transforms::read(settings);
}

Operand lt_operand(const char* name, cublasLtMatrixLayout_t descriptor, const void* data,
                   int32_t operation, int64_t count, bool broadcasts) {
  const Layout layout = read(descriptor);
  if (layout.batch_count != count || count < 0) {
    throw Error(Status::InvalidValue, "the batch count of {} is {}, and that of the result is {}",
                name, layout.batch_count, count);
  }
  const bool by_rows = layout.order == CUBLASLT_ORDER_ROW;
  if ((!by_rows && layout.order != CUBLASLT_ORDER_COL) || layout.plane_offset != 0 ||
      layout.batch_mode > CUBLASLT_BATCH_MODE_POINTER_ARRAY) {
    throw Error(Status::NotSupported,
                "{} is tiled, planar or grouped; use CUBLASLT_ORDER_COL or _ROW", name);
  }
  const Data stored(data, to_type(layout.type),
                    layout.batch_mode == CUBLASLT_BATCH_MODE_POINTER_ARRAY);
  Operand result = matrix(name, stored, by_rows ? CUBLAS_OP_T : CUBLAS_OP_N,
                          static_cast<int64_t>(layout.rows), static_cast<int64_t>(layout.columns),
                          broadcasts && layout.ld == 0 ? INT64_MAX : layout.ld);
  (by_rows ? result.matrix.row_stride : result.matrix.column_stride) = layout.ld;
  result.stride = layout.batch_stride;
  return apply(static_cast<cublasOperation_t>(operation), result);
}

cublasStatus_t cublasLtMatrixLayoutInit_internal(cublasLtMatrixLayout_t descriptor, size_t size,
                                                 cudaDataType type, uint64_t rows, uint64_t columns,
                                                 int64_t ld) {
  return Layouts::initialize(descriptor, size,
                             {.type = type, .rows = rows, .columns = columns, .ld = ld});
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* descriptor, cudaDataType type,
                                          uint64_t rows, uint64_t columns, int64_t ld) {
  return Layouts::create(descriptor, {.type = type, .rows = rows, .columns = columns, .ld = ld});
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t descriptor) {
  return Layouts::destroy(descriptor);
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t descriptor,
                                                cublasLtMatrixLayoutAttribute_t attribute,
                                                const void* buffer, size_t size) {
  return Layouts::set(descriptor, attribute, buffer, size);
}

cublasStatus_t cublasLtMatrixLayoutGetAttribute(cublasLtMatrixLayout_t descriptor,
                                                cublasLtMatrixLayoutAttribute_t attribute,
                                                void* buffer, size_t size, size_t* written) {
  return Layouts::get(descriptor, attribute, buffer, size, written);
}

cublasStatus_t cublasLtMatmulDescInit_internal(cublasLtMatmulDesc_t descriptor, size_t size,
                                               cublasComputeType_t compute, cudaDataType scale) {
  return Matmuls::initialize(descriptor, size, {.compute_type = compute, .scale_type = scale});
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* descriptor,
                                        cublasComputeType_t compute, cudaDataType scale) {
  return Matmuls::create(descriptor, {.compute_type = compute, .scale_type = scale});
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t descriptor) {
  return Matmuls::destroy(descriptor);
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t descriptor,
                                              cublasLtMatmulDescAttributes_t attribute,
                                              const void* buffer, size_t size) {
  return Matmuls::set(descriptor, attribute, buffer, size);
}

cublasStatus_t cublasLtMatmulDescGetAttribute(cublasLtMatmulDesc_t descriptor,
                                              cublasLtMatmulDescAttributes_t attribute,
                                              void* buffer, size_t size, size_t* written) {
  return Matmuls::get(descriptor, attribute, buffer, size, written);
}

cublasStatus_t cublasLtMatmulPreferenceInit_internal(cublasLtMatmulPreference_t descriptor,
                                                     size_t size) {
  return Preferences::initialize(descriptor, size, {});
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* descriptor) {
  return Preferences::create(descriptor, {});
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t descriptor) {
  return Preferences::destroy(descriptor);
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t descriptor,
                                                    cublasLtMatmulPreferenceAttributes_t attribute,
                                                    const void* buffer, size_t size) {
  return Preferences::set(descriptor, attribute, buffer, size);
}

cublasStatus_t cublasLtMatmulPreferenceGetAttribute(cublasLtMatmulPreference_t descriptor,
                                                    cublasLtMatmulPreferenceAttributes_t attribute,
                                                    void* buffer, size_t size, size_t* written) {
  return Preferences::get(descriptor, attribute, buffer, size, written);
}

cublasStatus_t cublasLtMatrixTransformDescInit_internal(cublasLtMatrixTransformDesc_t descriptor,
                                                        size_t size, cudaDataType scale) {
  return Transforms::initialize(descriptor, size, {.scale_type = scale});
}

cublasStatus_t cublasLtMatrixTransformDescCreate(cublasLtMatrixTransformDesc_t* descriptor,
                                                 cudaDataType scale) {
  return Transforms::create(descriptor, {.scale_type = scale});
}

cublasStatus_t cublasLtMatrixTransformDescDestroy(cublasLtMatrixTransformDesc_t descriptor) {
  return Transforms::destroy(descriptor);
}

cublasStatus_t cublasLtMatrixTransformDescSetAttribute(
    cublasLtMatrixTransformDesc_t descriptor, cublasLtMatrixTransformDescAttributes_t attribute,
    const void* buffer, size_t size) {
  return Transforms::set(descriptor, attribute, buffer, size);
}

cublasStatus_t cublasLtMatrixTransformDescGetAttribute(
    cublasLtMatrixTransformDesc_t descriptor, cublasLtMatrixTransformDescAttributes_t attribute,
    void* buffer, size_t size, size_t* written) {
  return Transforms::get(descriptor, attribute, buffer, size, written);
}

}  // namespace softwarp::api::cublas
