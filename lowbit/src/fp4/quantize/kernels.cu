#include <cuda_fp4.h>
#include <cuda_fp8.h>

#include <algorithm>
#include <cfloat>

#include "common/elements.cuh"
#include "common/integers.h"
#include "fp4/formats.h"
#include "fp4/quantize/kernels.h"

namespace lowbit::fp4_gemm {
namespace {

constexpr int kThreads = 256;
constexpr unsigned kAllLanes = 0xFFFFFFFF;
constexpr unsigned kInfinityBits = 0x7F800000;
constexpr float kLargestE2m1 = 6;
constexpr float kLargestE4m3 = 448;

using FloatX8 = Pack<float, 8>;

struct Source {
  explicit Source(const ConstMatrix& x)
      : data(x.data), stride(x.stride), columns(static_cast<int>(x.columns)), type(x.type) {
    const size_t starts = reinterpret_cast<size_t>(data) | stride * size_of(type);
    aligned = starts % 16 == 0 && columns % 8 == 0;
  }

  /// With zeros past the row's end.
  __device__ FloatX8 load(int64_t row, int first) const {
    if (type == DataType::Float32) return load_as<float>(row, first);
    return type == DataType::Float16 ? load_as<__half>(row, first)
                                     : load_as<__nv_bfloat16>(row, first);
  }

  template <class T>
  __device__ FloatX8 load_as(int64_t row, int first) const {
    const auto narrow =
        load_eight(static_cast<const T*>(data) + row * stride, first, columns, aligned);
    FloatX8 wide;
#pragma unroll
    for (int i = 0; i < 8; ++i) wide.at[i] = widen(narrow.at[i]);
    return wide;
  }

  const void* data;
  int64_t stride;
  int columns;
  DataType type;
  bool aligned;
};

/// The bits of |value|. They compare as the magnitudes do, with infinity and NaN largest.
__device__ unsigned magnitude(float value) { return __float_as_uint(value) & 0x7FFFFFFF; }

template <int Lanes>
__device__ unsigned max_over_lanes(unsigned bits) {
#pragma unroll
  for (int step = 1; step < Lanes; step *= 2)
    bits = max(bits, __shfl_xor_sync(kAllLanes, bits, step));
  return bits;
}

/// Each warp takes 256 values of a row at a time.
__global__ void find_amax(unsigned* largest, Source x, int64_t rows) {
  constexpr int kWarps = kThreads / 32;
  const int pieces = ceil_div(x.columns, 256);
  const int lane = threadIdx.x % 32;
  unsigned bits = 0;
  for (int64_t piece = blockIdx.x * kWarps + threadIdx.x / 32; piece < rows * pieces;
       piece += gridDim.x * kWarps) {
    const FloatX8 values = x.load(piece / pieces, piece % pieces * 256 + lane * 8);
#pragma unroll
    for (const float value : values.at) {
      if (magnitude(value) < kInfinityBits) bits = max(bits, magnitude(value));
    }
  }
  bits = max_over_lanes<32>(bits);
  if (lane == 0) atomicMax(largest, bits);
}

__global__ void amax_to_scale(float* value) {
  *value = *value == 0 ? 1 : fminf(kLargestE4m3 * kLargestE2m1 / *value, FLT_MAX);
}

/// In double, since the product of two scales may overflow FP32 where its inverse does not.
__global__ void invert_product(float* alpha, const float* a, const float* b) {
  *alpha = static_cast<float>(1 / (static_cast<double>(*a) * *b));
}

/// Divides eight values of a block by its scale, and returns the scale's byte. A block that is not
/// finite gets the scale NaN, which reaches every result that it is part of.
template <Format F>
__device__ uint8_t scale_down(FloatX8& values, unsigned largest_bits, float global) {
  const float largest = __uint_as_float(largest_bits);
  if (largest_bits >= kInfinityBits) {
    values = {};
    return F == Format::NVFP4 ? 0x7F : 0xFF;
  }
  if constexpr (F == Format::NVFP4) {
    const __nv_fp8_e4m3 scale(global * largest / kLargestE2m1);
    const auto step = static_cast<float>(scale);
#pragma unroll
    for (float& value : values.at) value = step == 0 ? 0 : value * global / step;
    return scale.__x;
  } else {
    const float limit = F == Format::MXFP4 ? kLargestE2m1 : kLargestE4m3;
    const uint8_t exponent =
        __nv_cvt_float_to_e8m0(largest / limit, __NV_SATFINITE, cudaRoundPosInf);
    const float inverse = __int_as_float((254 - exponent) << 23);
#pragma unroll
    for (float& value : values.at) value *= inverse;
    return exponent;
  }
}

template <Format F>
__device__ void store_eight(void* output, int64_t index, const FloatX8& values) {
  using Bits = std::conditional_t<F == Format::MXFP8, uint64_t, uint32_t>;
  Bits bits = 0;
#pragma unroll
  for (int i = 0; i < 8; i += 2) {
    const float2 pair{values.at[i], values.at[i + 1]};
    const Bits both = F == Format::MXFP8
                          ? __nv_cvt_float2_to_fp8x2(pair, __NV_SATFINITE, __NV_E4M3)
                          : __nv_cvt_float2_to_fp4x2(pair, __NV_E2M1, cudaRoundNearest);
    bits |= both << i * sizeof(Bits);
  }
  static_cast<Bits*>(output)[index / 8] = bits;
}

/// A thread block writes one tile of scales, with its padding, and the values under it.
template <Format F>
__global__ void quantize_tiles(void* output, uint8_t* scales, Source x, int rows,
                               const float* global_scale) {
  constexpr int kBlock = F == Format::NVFP4 ? 16 : 32;
  constexpr int kWidth = kTileColumns * kBlock;
  constexpr int kRowThreads = kWidth / 8;
  const int across = ceil_div(x.columns, kWidth);
  const int down = ceil_div(rows, kTileRows);
  const int64_t batch = blockIdx.x / across / down;
  const int top = blockIdx.x / across % down * kTileRows;
  const int offset = threadIdx.x % kRowThreads * 8;
  const int column = blockIdx.x % across * kWidth + offset;
  const float global = F == Format::NVFP4 ? *global_scale : 1;
  uint8_t* tile = scales + size_t{blockIdx.x} * kTileBytes;

  for (int r = threadIdx.x / kRowThreads; r < kTileRows; r += kThreads / kRowThreads) {
    const bool inside = top + r < rows && column < x.columns;
    const int64_t row = batch * rows + top + r;
    FloatX8 values = inside ? x.load(row, column) : FloatX8{};
    unsigned bits = 0;
#pragma unroll
    for (const float value : values.at) bits = max(bits, magnitude(value));
    const uint8_t scale = scale_down<F>(values, max_over_lanes<kBlock / 8>(bits), global);
    if (inside) store_eight<F>(output, row * x.columns + column, values);
    if (offset % kBlock == 0) tile[r % 32 * 16 + r / 32 * 4 + offset / kBlock] = inside ? scale : 0;
  }
}

}  // namespace

void launch_global_scale(const Card& card, float* global_scale, const ConstMatrix& x,
                         Stream stream) {
  const int64_t warps = x.rows * ceil_div(x.columns, 256);
  const int64_t blocks = std::clamp<int64_t>(warps * 32 / kThreads, 1, 8 * card.multiprocessors);
  check_cuda(cudaMemsetAsync(global_scale, 0, sizeof(float), stream), "clear the global scale");
  launch(find_amax, blocks, kThreads, stream, reinterpret_cast<unsigned*>(global_scale), Source(x),
         x.rows);
  launch(amax_to_scale, 1, 1, stream, global_scale);
}

void launch_alpha(float* alpha, const float* input_scale, const float* weight_scale,
                  Stream stream) {
  launch(invert_product, 1, 1, stream, alpha, input_scale, weight_scale);
}

void launch_quantize(Format format, void* values, void* scales, const ConstMatrix& x,
                     const float* global_scale, int batches, Stream stream) {
  const auto kernel = format == Format::NVFP4   ? quantize_tiles<Format::NVFP4>
                      : format == Format::MXFP4 ? quantize_tiles<Format::MXFP4>
                                                : quantize_tiles<Format::MXFP8>;
  const int rows = x.rows / batches;
  const size_t tiles = scale_bytes(format, rows, x.columns, batches) / kTileBytes;
  launch(kernel, tiles, kThreads, stream, values, static_cast<uint8_t*>(scales), Source(x), rows,
         global_scale);
}

}  // namespace lowbit::fp4_gemm
