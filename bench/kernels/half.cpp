#include <immintrin.h>

#include <cstdint>

#include "vector.h"

namespace {

#ifdef __AVX512F__
Floats widen(const uint16_t* from) { return _mm512_maskz_cvtph_ps(0xffff, load<__m256i>(from)); }
__m256i narrow(Floats x) { return _mm512_maskz_cvtps_ph(0xffff, x, _MM_FROUND_TO_NEAREST_INT); }
#else
Floats widen(const uint16_t* from) { return _mm256_cvtph_ps(load<__m128i>(from)); }
__m128i narrow(Floats x) { return _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT); }
#endif

}  // namespace

/// The n pairs fill whole vectors.
extern "C" void axpy_half2(float a, const uint16_t* x, uint16_t* y, int n) {
#pragma omp parallel for
  for (int i = 0; i < 2 * n; i += kWidth) store(y + i, narrow(a * widen(x + i) + widen(y + i)));
}
