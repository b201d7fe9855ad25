// The packing routines and the microkernel of bf16_gemm.h. Compiled for AVX-512 with BF16.

#include "hostmath/blas/bf16_gemm.h"

#include <immintrin.h>

#include <cstring>

// NOLINTBEGIN(*-avoid-c-arrays): these arrays live in registers
namespace softwarp::hostmath::bf16 {
namespace {

using Words [[gnu::vector_size(64)]] = uint32_t;

// With three strips of a, the accumulators take 24 of the 32 registers.
constexpr int kColumns = 8;

/// A mask of the low `count` bits, or of all 32 if `count` is larger.
uint32_t first(int64_t count) { return count >= 32 ? ~0U : (1U << count) - 1; }

void store(uint32_t* to, Words words) { std::memcpy(to, &words, sizeof words); }

/// Transposes a 16 x 16 matrix of words by four perfect shuffles.
[[gnu::always_inline]] inline void transpose(Words (&square)[kStrip]) {
#pragma GCC unroll 4
  for (int round = 0; round < 4; ++round) {
    Words next[kStrip];
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) {
      next[2 * i] = __builtin_shufflevector(square[i], square[i + 8], 0, 16, 1, 17, 2, 18, 3, 19, 4,
                                            20, 5, 21, 6, 22, 7, 23);
      next[2 * i + 1] = __builtin_shufflevector(square[i], square[i + 8], 8, 24, 9, 25, 10, 26, 11,
                                                27, 12, 28, 13, 29, 14, 30, 15, 31);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kStrip; ++i) square[i] = next[i];
  }
}

void pack_rows(const uint16_t* from, int64_t ld, int64_t rows, int64_t length, uint32_t* to) {
  for (int64_t at = 0; at < length; at += 2 * kStrip, to += kStrip * kStrip) {
    Words square[kStrip];
#pragma GCC unroll 16
    for (int i = 0; i < kStrip; ++i) {
      const uint32_t mask = i < rows ? first(length - at) : 0;
      square[i] = Words(_mm512_maskz_loadu_epi16(mask, from + (i < rows ? i : 0) * ld + at));
    }
    transpose(square);
#pragma GCC unroll 16
    for (int i = 0; i < kStrip; ++i) {
      if (at + 2 * i < length) store(to + i * kStrip, square[i]);
    }
  }
}

void pack_columns(const uint16_t* from, int64_t ld, int64_t rows, int64_t length, uint32_t* to) {
  const int64_t strip = (length + 1) / 2 * kStrip;
  for (int64_t at = 0; at < length; at += 2, to += kStrip) {
    for (int64_t row = 0; row < rows; row += kStrip) {
      const auto load = [&](int64_t column) {
        const __m256i halves =
            _mm256_maskz_loadu_epi16(first(rows - row), from + column * ld + row);
        return Words(_mm512_maskz_cvtepu16_epi32(0xffff, halves));
      };
      store(to + row / kStrip * strip, at + 1 < length ? load(at) | load(at + 1) << 16 : load(at));
    }
  }
}

template <int Strips>
void multiply_strips(float alpha, const uint32_t* a, const uint32_t* b, int64_t pairs, float beta,
                     const Matrix& sum) {
  const int64_t strip = pairs * kStrip;
  const int64_t ld = sum.column_stride;
  for (int64_t column = 0; column < sum.columns; column += kColumns) {
    const uint32_t* const factors = b + column / kStrip * strip + column % kStrip;
    float* const out = reinterpret_cast<float*>(sum.data) + column * ld;
    __m512 sums[kColumns][Strips];
#pragma GCC unroll 24
    for (int i = 0; i < kColumns * Strips; ++i) {
      sums[i / Strips][i % Strips] = _mm512_setzero_ps();
      __builtin_prefetch(out + i / Strips * ld + i % Strips * kStrip);
    }
    for (int64_t at = 0; at < strip; at += kStrip) {
#pragma GCC unroll 24
      for (int i = 0; i < kColumns * Strips; ++i) {
        __m512& total = sums[i / Strips][i % Strips];
        const __m512i left = _mm512_load_si512(a + i % Strips * strip + at);
        const __m512i right = _mm512_set1_epi32(static_cast<int>(factors[at + i / Strips]));
        total = _mm512_dpbf16_ps(total, __m512bh(left), __m512bh(right));
      }
    }
#pragma GCC unroll 24
    for (int i = 0; i < kColumns * Strips; ++i) {
      if (column + i / Strips >= sum.columns) continue;
      const __mmask16 rows = first(sum.rows - i % Strips * kStrip);
      float* const place = out + i / Strips * ld + i % Strips * kStrip;
      const __m512 kept = _mm512_maskz_loadu_ps(beta == 0 ? 0 : rows, place);
      _mm512_mask_storeu_ps(place, rows, alpha * sums[i / Strips][i % Strips] + beta * kept);
    }
  }
}

}  // namespace

void pack(const Matrix& factor, uint32_t* packed) {
  const auto* const from = reinterpret_cast<const uint16_t*>(factor.data);
  const int64_t length = factor.columns;
  if (factor.row_stride == 1)
    return pack_columns(from, factor.column_stride, factor.rows, length, packed);
  for (int64_t row = 0; row < factor.rows; row += kStrip) {
    pack_rows(from + row * factor.row_stride, factor.row_stride, factor.rows - row, length,
              packed + row * ((length + 1) / 2));
  }
}

void multiply_packed(float alpha, const uint32_t* a, const uint32_t* b, int64_t pairs, float beta,
                     const Matrix& sum) {
  if (sum.rows > 2 * kStrip) return multiply_strips<3>(alpha, a, b, pairs, beta, sum);
  if (sum.rows > kStrip) return multiply_strips<2>(alpha, a, b, pairs, beta, sum);
  multiply_strips<1>(alpha, a, b, pairs, beta, sum);
}

}  // namespace softwarp::hostmath::bf16
// NOLINTEND(*-avoid-c-arrays)
