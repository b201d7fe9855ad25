// The loops of SimdLoops. This file is compiled once for each instruction set.

#include <cstring>

#include "hostmath/base/simd.h"
#include "numerics/half.h"

#ifdef __F16C__
#include <immintrin.h>
#endif

// NOLINTBEGIN(*-avoid-c-arrays): these arrays live in registers
namespace softwarp::hostmath::SOFTWARP_SIMD_LEVEL {
namespace {

#if defined(__AVX512F__)
constexpr int kLanes = 16;
#elif defined(__AVX2__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif

// The accumulator tile is kRows by at most kColumns vectors, which leaves registers for the
// operands.
constexpr int kRows = 4;
constexpr int kColumns = kLanes == 16 ? 4 : 3;

using Floats [[gnu::vector_size(4 * kLanes)]] = float;
using Words [[gnu::vector_size(4 * kLanes)]] = uint32_t;
using Halves [[gnu::vector_size(2 * kLanes)]] = uint16_t;

template <class Vector>
[[gnu::always_inline]] inline Vector read(const void* from) {
  Vector vector;
  std::memcpy(&vector, from, sizeof vector);
  return vector;
}

struct Float32 {
  using Stored = float;
  static Floats load(const float* from) { return read<Floats>(from); }
};

struct BFloat16 {
  using Stored = uint16_t;
  static Floats load(const uint16_t* from) {
#if defined(__AVX512F__)
    return Floats(Words(_mm512_maskz_cvtepu16_epi32(0xffff, read<__m256i>(from))) << 16);
#elif defined(__AVX2__)
    return Floats(Words(_mm256_cvtepu16_epi32(read<__m128i>(from))) << 16);
#else
    return Floats(__builtin_convertvector(read<Halves>(from), Words) << 16);
#endif
  }
};

struct Float16 {
  using Stored = uint16_t;
  static Floats load(const uint16_t* from) {
#if defined(__AVX512F__)
    return _mm512_maskz_cvtph_ps(0xffff, read<__m256i>(from));
#elif defined(__F16C__)
    return _mm256_cvtph_ps(read<__m128i>(from));
#else
    Floats values;
    for (int i = 0; i < kLanes; ++i) values[i] = numerics::f16_to_float(from[i]);
    return values;
#endif
  }
};

/// Loads `count` elements, fewer than kLanes, and fills the remaining lanes with zeros.
template <class Format>
Floats load_tail(const typename Format::Stored* from, int64_t count) {
  typename Format::Stored padded[kLanes] = {};
  for (int64_t i = 0; i < count; ++i) padded[i] = from[i];
  return Format::load(padded);
}

[[gnu::always_inline]] inline float total(Floats vector) {
  using Four [[gnu::vector_size(16)]] = float;
  Four parts[kLanes / 4];
  std::memcpy(parts, &vector, sizeof vector);
  for (int i = 1; i < kLanes / 4; ++i) parts[0] += parts[i];
  return (parts[0][0] + parts[0][2]) + (parts[0][1] + parts[0][3]);
}

template <class Format>
void widen_run(const uint16_t* from, float* to, int64_t count) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    const Floats values = Format::load(from + i);
    std::memcpy(to + i, &values, sizeof values);
  }
  if (i == count) return;
  const Floats rest = load_tail<Format>(from + i, count - i);
  std::memcpy(to + i, &rest, (count - i) * sizeof(float));
}

template <uint16_t Convert(float)>
void narrow_run(const float* from, uint16_t* to, int64_t count) {
  for (int64_t i = 0; i < count; ++i) to[i] = Convert(from[i]);
}

void round_run(const float* from, float* to, int64_t count, Rounding rounding) {
  using namespace numerics;
  const auto apply = [&](auto round) {
    for (int64_t i = 0; i < count; ++i) to[i] = round(from[i]);
  };
  switch (rounding) {
    case Rounding::None: apply([](float x) { return x; }); break;
    case Rounding::TF32: apply([](float x) { return round_to_tf32(x); }); break;
    case Rounding::F16Accumulate:
    case Rounding::F16: apply([](float x) { return f16_to_float(float_to_f16(x)); }); break;
    case Rounding::BF16: apply([](float x) { return bf16_to_float(float_to_bf16(x)); }); break;
  }
}

bool has_tiny_bf16(const uint16_t* values, int64_t count) {
  constexpr uint16_t kSmallestOther = (127 - 56) << 7;
  uint16_t least = UINT16_MAX;  // Of magnitude - 1, so that zeros wrap around.
  for (int64_t i = 0; i < count; ++i) {
    const auto below = static_cast<uint16_t>((values[i] & 0x7fff) - 1);
    least = below < least ? below : least;
  }
  return least < kSmallestOther - 1;
}

[[gnu::always_inline]] inline Floats round_to_half(Floats values) {
#if defined(__AVX512F__)
  return _mm512_maskz_cvtph_ps(0xffff, _mm512_maskz_cvtps_ph(0xffff, values, 0));
#elif defined(__F16C__)
  return _mm256_cvtph_ps(_mm256_cvtps_ph(values, 0));
#else
  for (int i = 0; i < kLanes; ++i) {
    values[i] = numerics::f16_to_float(numerics::float_to_f16(values[i]));
  }
  return values;
#endif
}

/// SimdLoops::accumulate_fp16 for two vectors of rows and a few columns.
template <int Columns>
void accumulate_block_fp16(const float* a, const float* b, int64_t ldb, int64_t depth,
                           float* sums) {
  constexpr int64_t kLd = SimdLoops::kFp16PanelRows;
  Floats held[Columns][2];
  const auto each = [&](auto visit) __attribute__((always_inline)) {
#pragma GCC unroll 16
    for (int i = 0; i < 2 * Columns; ++i) visit(held[i / 2][i % 2], i / 2, i % 2 * kLanes);
  };
  each([&](Floats& sum, int c, int row) { sum = read<Floats>(sums + c * kLd + row); });
  for (int64_t at = 0; at < depth;) {
    const int64_t end = at + SimdLoops::kFp16Depth < depth ? at + SimdLoops::kFp16Depth : depth;
    for (; at < end; ++at) {
      each([&](Floats& sum, int c, int row) {
        sum += read<Floats>(a + at * kLd + row) * b[c * ldb + at];
      });
    }
    each([](Floats& sum, int, int) { sum = round_to_half(sum); });
  }
  each([&](Floats& sum, int c, int row) { std::memcpy(sums + c * kLd + row, &sum, sizeof sum); });
}

void accumulate_fp16(const Matrix& a, const Matrix& b, const Matrix& sums) {
  constexpr int kWidth = 6;
  for (int64_t row = 0; row < a.rows; row += 2 * kLanes) {
    for (int64_t column = 0; column < b.columns;) {
      const bool whole = column + kWidth <= b.columns;
      (whole ? accumulate_block_fp16<kWidth>
             : accumulate_block_fp16<1>)(reinterpret_cast<const float*>(a.data) + row,
                                         reinterpret_cast<const float*>(b.data) +
                                             column * b.column_stride,
                                         b.column_stride, b.rows,
                                         reinterpret_cast<float*>(sums.data) +
                                             column * SimdLoops::kFp16PanelRows + row);
      column += whole ? kWidth : 1;
    }
  }
}

/// y += a x for a strip of a, which is a few of its rows or a few of its columns.
template <class Format>
struct Strip {
  using Stored = typename Format::Stored;

  const Stored* a;
  int64_t ld;
  int64_t lines;  ///< How many rows or columns the strip has.
  int64_t length;
  const float* x;
  int64_t ldx;
  float* y;
  int64_t ldy;

  /// For up to kRows contiguous rows: one dot product each. With fewer rows, the last is repeated.
  template <int Columns>
  void by_rows() const {
    const Stored* rows[kRows];
    for (int r = 0; r < kRows; ++r) rows[r] = a + (r < lines ? r : lines - 1) * ld;
    Floats sums[kRows][Columns] = {};
    const auto step = [&](int64_t at, auto load) __attribute__((always_inline)) {
      Floats factors[Columns];
      for (int c = 0; c < Columns; ++c) factors[c] = read<Floats>(x + c * ldx + at);
      for (int r = 0; r < kRows; ++r) {
        const Floats values = load(rows[r] + at);
        for (int c = 0; c < Columns; ++c) sums[r][c] += values * factors[c];
      }
    };
    int64_t at = 0;
    for (; at + kLanes <= length; at += kLanes) {
      step(at, [](const Stored* from) { return Format::load(from); });
    }
    if (at < length)
      step(at, [&](const Stored* from) { return load_tail<Format>(from, length - at); });
    float totals[Columns][kRows];
    for (int c = 0; c < Columns; ++c) {
      for (int r = 0; r < kRows; ++r) totals[c][r] = total(sums[r][c]);
    }
    for (int c = 0; c < Columns; ++c) {
      for (int r = 0; r < lines; ++r) y[c * ldy + r] += totals[c][r];
    }
  }

  /// For a few contiguous columns: one axpy each.
  template <int Columns>
  void by_columns() const {
    const auto step = [&]<int Vectors>(int64_t at, auto load) __attribute__((always_inline)) {
      Floats sums[Columns][Vectors] = {};
      for (int64_t line = 0; line < lines; ++line) {
        for (int v = 0; v < Vectors; ++v) {
          const Floats values = load(a + line * ld + at + v * kLanes);
          for (int c = 0; c < Columns; ++c) sums[c][v] += values * x[c * ldx + line];
        }
      }
      for (int c = 0; c < Columns; ++c) {
        for (int v = 0; v < Vectors; ++v) {
          float* const place = y + c * ldy + at + v * kLanes;
          const Floats sum = read<Floats>(place) + sums[c][v];
          std::memcpy(place, &sum, sizeof sum);
        }
      }
    };
    const auto whole = [](const Stored* from) { return Format::load(from); };
    const auto rest = [&](const Stored* from) { return load_tail<Format>(from, length % kLanes); };
    int64_t at = 0;
    for (; at + kRows * kLanes <= length; at += kRows * kLanes) {
      step.template operator()<kRows>(at, whole);
    }
    for (; at + kLanes <= length; at += kLanes) step.template operator()<1>(at, whole);
    if (at < length) step.template operator()<1>(at, rest);
  }

  template <int Columns = kColumns>
  void multiply(bool of_rows, int64_t columns) {
    for (; columns >= Columns; columns -= Columns, x += Columns * ldx, y += Columns * ldy) {
      of_rows ? by_rows<Columns>() : by_columns<Columns>();
    }
    if constexpr (Columns > 1) multiply<Columns - 1>(of_rows, columns);
  }
};

template <class Format>
void multiply_strips(const Matrix& a, const Matrix& x, const Matrix& y) {
  const bool of_rows = a.column_stride == 1 && (a.columns > 1 || a.row_stride != 1);
  const int64_t ld = of_rows ? a.row_stride : a.column_stride;
  const int64_t lines = of_rows ? a.rows : a.columns;
  const int64_t width = of_rows ? kRows : 8;  // 8 sequential streams prefetch well.
  for (int64_t at = 0; at < lines; at += width) {
    Strip<Format>{reinterpret_cast<const typename Format::Stored*>(a.data) + at * ld,
                  ld,
                  lines - at < width ? lines - at : width,
                  of_rows ? a.columns : a.rows,
                  reinterpret_cast<const float*>(x.data) + (of_rows ? 0 : at),
                  x.column_stride,
                  reinterpret_cast<float*>(y.data) + (of_rows ? at : 0),
                  y.column_stride}
        .multiply(of_rows, x.columns);
  }
}

void multiply_skinny(const Matrix& a, const Matrix& x, const Matrix& y) {
  switch (a.type) {
    case Type::F16: multiply_strips<Float16>(a, x, y); break;
    case Type::BF16: multiply_strips<BFloat16>(a, x, y); break;
    default: multiply_strips<Float32>(a, x, y);
  }
}

}  // namespace

constinit const SimdLoops kLoops{&widen_run<Float16>,
                                 &widen_run<BFloat16>,
                                 &narrow_run<numerics::float_to_f16>,
                                 &narrow_run<numerics::float_to_bf16>,
                                 &round_run,
                                 &has_tiny_bf16,
                                 &multiply_skinny,
                                 &accumulate_fp16};

}  // namespace softwarp::hostmath::SOFTWARP_SIMD_LEVEL
// NOLINTEND(*-avoid-c-arrays)
