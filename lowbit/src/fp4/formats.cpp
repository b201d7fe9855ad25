#include "fp4/formats.h"

#include <iterator>

#include "common/errors.h"
#include "common/integers.h"

namespace lowbit::fp4_gemm {
namespace {

constexpr FormatTraits kFormats[] = {{"NVFP4", 16, 4}, {"MXFP4", 32, 4}, {"MXFP8", 32, 8}};
constexpr TypeTraits kTypes[] = {{"W4A4_NVFP4_NVFP4", Format::NVFP4, Format::NVFP4, 32},
                                 {"W4A8_MXFP4_MXFP8", Format::MXFP8, Format::MXFP4, 128}};

/// CUTLASS counts one matrix's scales in 32 bits.
constexpr int64_t kMaxMatrixElements = int64_t{1} << 34;

const FormatTraits& check_sizes(Format format, int rows, int k, int batches) {
  const FormatTraits& known = traits(format);
  require_range("the number of rows", rows, 0, kMaxSize);
  require_range("k", k, 1, kMaxSize);
  require_range("batch_count", batches, 1, kMaxBatches);
  require(k % known.block == 0, "k is ", k, ", but ", known.name, " needs a multiple of ",
          known.block);
  const int64_t elements = int64_t{rows} * k;
  require(elements <= kMaxMatrixElements, "a matrix of ", rows, " x ", k, " has more than ",
          kMaxMatrixElements, " elements");
  require(elements * batches <= kMaxElements, batches, " matrices of ", rows, " x ", k,
          " have more than ", kMaxElements, " elements");
  return known;
}

}  // namespace

const FormatTraits& traits(Format format) {
  const auto index = static_cast<size_t>(format);
  require(index < std::size(kFormats), "invalid format ", static_cast<int>(format));
  return kFormats[index];
}

const TypeTraits& traits(FP4GemmType type) {
  const auto index = static_cast<size_t>(type);
  require(index < std::size(kTypes), "invalid GEMM type ", static_cast<int>(type));
  return kTypes[index];
}

const char* name_of(FP4GemmType type) { return traits(type).name; }

size_t value_bytes(Format format, int rows, int k, int batch_count) {
  const int bits = check_sizes(format, rows, k, batch_count).bits;
  return size_t{1} * batch_count * rows * k * bits / 8;
}

size_t scale_bytes(Format format, int rows, int k, int batch_count) {
  const int block = check_sizes(format, rows, k, batch_count).block;
  return size_t{1} * batch_count * round_up(rows, kTileRows) * round_up(k / block, kTileColumns);
}

Operand check_buffer(const Card& card, const char* name, const void* data, size_t bytes) {
  check_pointer(card, name, data, 16);
  return {name, reinterpret_cast<uintptr_t>(data), 1, bytes, bytes};
}

Operand check_float(const Card& card, const char* name, const float* value) {
  return check_matrix(card, name, {value, 1, 1});
}

}  // namespace lowbit::fp4_gemm
