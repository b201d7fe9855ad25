#include "hostmath/blas/block_scales.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "hostmath/base/convert.h"

namespace softwarp::hostmath {
namespace {

using Kind = BlockScales::Kind;

int64_t block_length(const BlockScales& s) {
  switch (s.kind) {
    case Kind::Nvfp4: return 16;
    case Kind::Mx: return 32;
    case Kind::Vector128:
    case Kind::Block128x128: return 128;
    default: return std::max<int64_t>(s.length, 1);
  }
}

int64_t block_count(const BlockScales& s) { return divide_up(s.length, block_length(s)); }

bool is_tiled(Kind kind) { return kind == Kind::Mx || kind == Kind::Nvfp4; }

std::byte* scale_address(const BlockScales& s, int64_t run, int64_t line) {
  if (is_tiled(s.kind)) {
    const int64_t tile = line / 128 * divide_up(block_count(s), 4) + run / 4;
    return s.data + tile * 512 + line % 32 * 16 + line % 128 / 32 * 4 + run % 4;
  }
  if (s.kind == Kind::Block128x128)
    return s.data + 4 * (line / 128 * 4 * divide_up(block_count(s), 4) + run);
  return s.kind == Kind::PerTensor ? s.data : s.data + 4 * (run * s.lines + line);
}

float decode(Kind kind, const std::byte* scale) {
  if (!is_tiled(kind)) return *reinterpret_cast<const float*>(scale);
  if (kind == Kind::Nvfp4) return std::abs(as<float>(read_scalar(scale, Type::E4M3)));
  const auto code = std::to_integer<uint32_t>(*scale);
  if (code == 255) return std::numeric_limits<float>::quiet_NaN();
  return code == 0 ? 0x1p-127F : std::bit_cast<float>(code << 23);
}

/// The UE8M0 code of the smallest power of two that is at least `scale`.
std::byte round_up_to_ue8m0(float scale) {
  const auto bits = std::bit_cast<uint32_t>(scale);
  const uint32_t exponent = bits >> 23;
  const bool up = exponent == 0 ? bits > 1U << 22 : exponent < 254 && bits % (1U << 23) != 0;
  return static_cast<std::byte>(exponent + (up ? 1 : 0));
}

float largest_of(Type type) {
  if (type == Type::E2M1x2) return 6;
  return type == Type::E4M3 ? 448 : 57344;
}

/// Multiplies each block by factor(the address of its scale, its first value, its end).
void scale_blocks(const BlockScales& s, const Matrix& values, int64_t at, int64_t line,
                  auto factor) {
  const int64_t run = block_length(s);
  for (int64_t j = 0; j < values.columns; ++j) {
    for (int64_t i = 0; i < values.rows; i += run) {
      float* const first = values.column<float>(j) + i;
      float* const end = first + std::min(run, values.rows - i);
      const float by = factor(scale_address(s, (at + i) / run, line + j), first, end);
      std::transform(first, end, first, [by](float x) { return x * by; });
    }
  }
}

}  // namespace

int64_t BlockScales::bytes() const {
  switch (kind) {
    case Kind::PerTensor: return 4;
    case Kind::PerVector: return 4 * lines;
    case Kind::Vector128: return 4 * lines * block_count(*this);
    case Kind::Block128x128: return 16 * divide_up(lines, 128) * divide_up(block_count(*this), 4);
    default: return 512 * divide_up(lines, 128) * divide_up(block_count(*this), 4);
  }
}

float BlockScales::per_tensor() const { return data == nullptr ? 1 : decode(kind, data); }

void BlockScales::dequantize(const Matrix& values, int64_t at, int64_t line) const {
  if (data == nullptr) return;
  scale_blocks(*this, values, at, line,
               [&](const std::byte* scale, float*, float*) { return decode(kind, scale); });
}

void BlockScales::quantize(const Matrix& values, int64_t at, int64_t line, Type type) const {
  scale_blocks(*this, values, at, line,
               [&](std::byte* scale, const float* first, const float* end) {
                 float largest = 0;
                 for (; first != end; ++first) largest = std::max(largest, std::abs(*first));
                 if (kind == Kind::Mx) {
                   *scale = round_up_to_ue8m0(largest / largest_of(type));
                 } else {
                   write_scalar(scale, Type::E4M3, largest / largest_of(type));
                 }
                 const float stored = decode(kind, scale);
                 return stored == 0 ? 0 : 1 / stored;
               });
}

}  // namespace softwarp::hostmath
