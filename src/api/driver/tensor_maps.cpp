#include <algorithm>
#include <array>
#include <cstring>

#include "api/arguments/handles.h"
#include "api/driver/declarations.h"
#include "ir/tensor_map.h"
#include "support/refusal.h"

namespace softwarp::api::driver {
namespace {

using ir::TensorMap;

TensorMap::Type to_type(CUtensorMapDataType type) {
  using enum TensorMap::Type;
  constexpr std::array kTypes{U8,  U16,  U32,    S32,  U64,     S64, F16,      F32,
                              F64, Bf16, F32Ftz, Tf32, Tf32Ftz, B4,  B4Padded, B6Padded};
  require(static_cast<size_t>(type) < kTypes.size(), "invalid tensorDataType {}",
          static_cast<int>(type));
  return kTypes[type];
}

void set_swizzle(TensorMap& map, CUtensorMapSwizzle swizzle) {
  require(static_cast<unsigned>(swizzle) <= CU_TENSOR_MAP_SWIZZLE_128B_ATOM_64B,
          "invalid swizzle {}", static_cast<int>(swizzle));
  map.swizzle = std::min(swizzle, CU_TENSOR_MAP_SWIZZLE_128B);
  map.atom = static_cast<TensorMap::Atom>(swizzle - map.swizzle);
  require(map.swizzle == 0 || map.row_bytes() <= 16U << map.swizzle,
          "boxDim[0] is wider than the swizzle");
  require(!map.is_padded() || map.swizzle % 3 == 0,
          "padded elements need a swizzle of 128 bytes, or none");
}

uint32_t alignment_of(const TensorMap& map) { return map.is_padded() ? 32 : 16; }

void set_address(TensorMap& map, const void* address) {
  map.address = reinterpret_cast<uintptr_t>(address);
  require(address != nullptr && map.address % alignment_of(map) == 0,
          "the address must be aligned to 16 bytes, or to 32 for padded elements");
}

void check_alignment(const CUtensorMap* tensor_map) {
  require(
      tensor_map != nullptr && reinterpret_cast<uintptr_t>(tensor_map) % TensorMap::kAlignment == 0,
      "the tensor map must be aligned to 64 bytes");
}

void require_capability(uint32_t major, std::string_view what) {
  if (driver_context().device().profile().major < major) {
    throw CardLimit(Status::NotSupported,
                    "{} need compute capability {}.0; choose another card with --gpu", what, major);
  }
}

}  // namespace

// cuda.h also requires increasing strides, but the driver takes any, and CUTLASS relies on that.
CUresult cuTensorMapEncodeTiled(CUtensorMap* result, CUtensorMapDataType type, cuuint32_t rank,
                                void* address, const cuuint64_t* sizes, const cuuint64_t* strides,
                                const cuuint32_t* box, const cuuint32_t* steps,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  require_capability(9, "tensor maps");
  check_alignment(result);
  require(rank >= 1 && rank <= TensorMap::kMaxRank, "the rank must be from 1 to 5");
  require_non_null(sizes, "globalDim");
  if (rank > 1) require_non_null(strides, "globalStrides");
  require_non_null(box, "boxDim");
  require_non_null(steps, "elementStrides");
  require_at_most(promotion, CU_TENSOR_MAP_L2_PROMOTION_L2_256B, "l2Promotion");
  require_at_most(fill, CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA, "oobFill");
  if (interleave != CU_TENSOR_MAP_INTERLEAVE_NONE) {
    throw Error(Status::NotSupported, "interleaved tensors are not supported");
  }

  TensorMap map{};
  map.type = to_type(type);
  if (map.element_bits() < 8) require_capability(10, "elements of 4 and 6 bits");
  map.last_dimension = rank - 1;
  map.fills_with_nan = fill;
  require(fill == 0 || (map.type >= TensorMap::Type::F16 && map.element_bits() >= 16),
          "only floating-point tensors can be filled with NaN");
  set_address(map, address);
  for (uint32_t i = 0; i < rank; ++i) {
    require(sizes[i] - 1 < uint64_t{1} << 32, "each of globalDim must be from 1 to 2^32");
    require(box[i] - 1 < TensorMap::kMaxBox, "each of boxDim must be from 1 to 256");
    require(steps[i] - 1 < 8, "each of elementStrides must be from 1 to 8");
    require(i == 0 || (strides[i - 1] % alignment_of(map) == 0 && strides[i - 1] >> 40 == 0),
            "each of globalStrides must be below 2^40 and a multiple of 16, or of 32 for padded "
            "elements");
    map.sizes[i] = std::min<uint64_t>(sizes[i], UINT32_MAX);
    map.box[i] = box[i];
    map.steps[i] = steps[i];
    if (i != 0) map.strides[i - 1] = strides[i - 1];
  }
  require(box[0] * map.element_bits() % 128 == 0, "boxDim[0] must make a multiple of 16 bytes");
  require(map.is_padded() ? box[0] == 128 && sizes[0] % 128 == 0
                          : sizes[0] * map.element_bits() % 8 == 0,
          "globalDim[0] must fill whole bytes; padded elements need multiples of 128, and a box of "
          "128");
  set_swizzle(map, swizzle);
  void* bytes = result;  // The type asks for more alignment than the manual does.
  std::memset(bytes, 0, sizeof(CUtensorMap));
  std::memcpy(bytes, &map, sizeof(map));
  return CUDA_SUCCESS;
}

CUresult cuTensorMapReplaceAddress(CUtensorMap* tensor_map, void* address) {
  require_capability(9, "tensor maps");
  check_alignment(tensor_map);
  TensorMap map{};
  std::memcpy(&map, tensor_map, sizeof(map));
  set_address(map, address);
  std::memcpy(tensor_map, &map, sizeof(map));
  return CUDA_SUCCESS;
}

}  // namespace softwarp::api::driver
