#ifdef __x86_64__
#include <immintrin.h>
#endif

#include <algorithm>
#include <bit>
#include <cmath>

#include <utility>

#include "engine/interpreter/simd/lanes.h"
#include "engine/interpreter/warp.h"
#include "ir/matrix.h"
#include "numerics/half.h"

// ir::Op::Mma; ir/matrix.h gives the layout. Every element is widened to f32, in which its products
// are exact. So are the integer types' dot products, which stay below 2^24 within one instruction.
// The accumulator is added last.

namespace softwarp::engine::interpreter::SOFTWARP_SIMD_LEVEL {
namespace {

using ir::Element;

constexpr size_t kWidth = kVectorBits / 32;
constexpr size_t kVectorsPerTile = kWarpSize / kWidth;
/// The most elements along K in one lane: two words of 4-bit elements.
constexpr size_t kMaxSteps = 16;

using Vector = float __attribute__((vector_size(kWidth * 4)));

/// Gives each group of four lanes the value of its lane `Lane`.
template <size_t Lane, size_t... I>
Vector broadcast_in_quads(Vector values, std::index_sequence<I...> /*lanes*/) {
  return __builtin_shufflevector(values, values, (I / 4 * 4 + Lane)...);
}

/// Gives each group of four lanes these four values.
Vector repeat_in_quads(const float* four) {
#ifdef __AVX512F__
  return _mm512_maskz_broadcast_f32x4(0xffff, _mm_load_ps(four));
#elif defined(__AVX2__)
  return _mm256_broadcast_ps(reinterpret_cast<const __m128*>(four));
#else
  return *reinterpret_cast<const Vector*>(four);
#endif
}

Vector multiply_add(Vector a, Vector b, Vector c) {
#ifdef __AVX512F__
  return _mm512_fmadd_ps(a, b, c);
#elif defined(__AVX2__)
  return _mm256_fmadd_ps(a, b, c);
#else
  for (size_t i = 0; i < kWidth; ++i) c[i] = std::fma(a[i], b[i], c[i]);
  return c;
#endif
}

/// `value` gets each element in the low bits of a word.
template <uint32_t Count, class Value>
void widen_each(const uint32_t* tile, float* out, size_t stride, Value value) {
  for (uint32_t element = 0; element < Count; ++element) {
    SOFTWARP_INDEPENDENT_LANES
    for (size_t i = 0; i < kWarpSize; ++i) {
      out[element * stride + i] = value(tile[i] >> (32 / Count * element));
    }
  }
}

void widen_f16(const uint32_t* tile, float* out, size_t stride) {
#ifdef __AVX512F__
  constexpr __mmask16 kAll = 0xffff;
  for (size_t i = 0; i < kWarpSize; i += kWidth) {
    const __m512i words = _mm512_loadu_si512(tile + i);
    const auto widen_low = [](__m512i pairs) {
      return _mm512_maskz_cvtph_ps(kAll, _mm512_maskz_cvtepi32_epi16(kAll, pairs));
    };
    _mm512_store_ps(out + i, widen_low(words));
    _mm512_store_ps(out + stride + i, widen_low(_mm512_maskz_srli_epi32(kAll, words, 16)));
  }
#elif defined(__AVX2__)
  const __m256i apart = _mm256_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15, 0, 1,
                                         4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15);
  for (size_t i = 0; i < kWarpSize; i += kWidth) {
    const __m256i words = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(tile + i));
    const __m256i halves =
        _mm256_permute4x64_epi64(_mm256_shuffle_epi8(words, apart), 0b11'01'10'00);
    _mm256_store_ps(out + i, _mm256_cvtph_ps(_mm256_castsi256_si128(halves)));
    _mm256_store_ps(out + stride + i, _mm256_cvtph_ps(_mm256_extracti128_si256(halves, 1)));
  }
#else
  widen_each<2>(tile, out, stride, [](uint32_t x) { return numerics::f16_to_float(x); });
#endif
}

float e4m3_to_float(uint32_t code) {
  const uint32_t half = (code & 0x7f) == 0x7f ? 0x7fff : (code & 0x7f) << 7 | (code & 0x80) << 8;
  return numerics::f16_to_float(half) * 256;
}

/// FP4 and FP6 have no infinity or NaN, so they convert exactly: place the bits in an f16, and
/// correct the exponent's bias.
template <int ExponentBits, int MantissaBits>
float sub_byte_to_float(uint32_t code) {
  constexpr int kBits = ExponentBits + MantissaBits;
  const uint32_t half = code % (1U << kBits) << (10 - MantissaBits) | (code >> kBits & 1) << 15;
  return numerics::f16_to_float(half) * (1 << (16 - (1 << (ExponentBits - 1))));
}

/// Element e of lane l goes to out[e * stride + l].
void widen(Element type, const uint32_t* tile, float* out, size_t stride) {
  const auto as_float = [](auto integer) { return static_cast<float>(int32_t{integer}); };
  switch (type) {
    case Element::Tf32:  // The tensor cores ignore the low bits.
      return widen_each<1>(tile, out, stride,
                           [](uint32_t x) { return std::bit_cast<float>(x & ~0x1fffU); });
    case Element::F16: return widen_f16(tile, out, stride);
    case Element::Bf16:
      return widen_each<2>(tile, out, stride,
                           [](uint32_t x) { return std::bit_cast<float>(x << 16); });
    case Element::E4m3: return widen_each<4>(tile, out, stride, &e4m3_to_float);
    case Element::E5m2:
      return widen_each<4>(tile, out, stride,
                           [](uint32_t x) { return numerics::f16_to_float(x << 8); });
    case Element::E3m2: return widen_each<4>(tile, out, stride, &sub_byte_to_float<3, 2>);
    case Element::E2m3: return widen_each<4>(tile, out, stride, &sub_byte_to_float<2, 3>);
    case Element::E2m1: return widen_each<8>(tile, out, stride, &sub_byte_to_float<2, 1>);
    case Element::S8:
      return widen_each<4>(tile, out, stride, [&](uint32_t x) {
        return as_float(static_cast<int32_t>(x << 24) >> 24);
      });
    case Element::U8:
      return widen_each<4>(tile, out, stride,
                           [&](uint32_t x) { return as_float(static_cast<int32_t>(x & 255)); });
    case Element::S4:
      return widen_each<8>(tile, out, stride, [&](uint32_t x) {
        return as_float(static_cast<int32_t>(x << 28) >> 28);
      });
    case Element::U4:
      return widen_each<8>(tile, out, stride,
                           [&](uint32_t x) { return as_float(static_cast<int32_t>(x & 15)); });
  }
}

/// Lane t of each group of four computes columns 2 t and 2 t + 1 of D, for which it needs lanes 8 t
/// to 8 t + 7 of B's tile. This transposes the tile from 4 x 8 words to 8 x 4, so that the words
/// that the four lanes need at the same time are adjacent.
void interleave(const uint32_t* tile, uint32_t* out) {
#ifdef __AVX512F__
  const __m512i first = _mm512_setr_epi32(0, 8, 16, 24, 1, 9, 17, 25, 2, 10, 18, 26, 3, 11, 19, 27);
  const __m512i second = _mm512_add_epi32(first, _mm512_set1_epi32(4));
  const __m512i low = _mm512_loadu_si512(tile);
  const __m512i high = _mm512_loadu_si512(tile + kWidth);
  _mm512_store_si512(out, _mm512_permutex2var_epi32(low, first, high));
  _mm512_store_si512(out + kWidth, _mm512_permutex2var_epi32(low, second, high));
#elif defined(__AVX2__)
  const auto row = [&](size_t t) {
    return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(tile + 8 * t));
  };
  // Each half of a vector is transposed by itself, so columns i and i + 4 end up together.
  const auto put = [&](size_t i, __m256i upper, __m256i lower) {
    const __m256i even = _mm256_unpacklo_epi64(upper, lower);
    const __m256i odd = _mm256_unpackhi_epi64(upper, lower);
    auto* vectors = reinterpret_cast<__m256i*>(out);
    _mm256_store_si256(vectors + i, _mm256_permute2x128_si256(even, odd, 0x20));
    _mm256_store_si256(vectors + i + 2, _mm256_permute2x128_si256(even, odd, 0x31));
  };
  put(0, _mm256_unpacklo_epi32(row(0), row(1)), _mm256_unpacklo_epi32(row(2), row(3)));
  put(1, _mm256_unpackhi_epi32(row(0), row(1)), _mm256_unpackhi_epi32(row(2), row(3)));
#else
  for (size_t i = 0; i < 8; ++i) {
    for (size_t t = 0; t < 4; ++t) out[4 * i + t] = tile[8 * t + i];
  }
#endif
}

/// A and B as f32. Step s holds element s of every lane's words.
template <size_t MTiles>
struct alignas(64) Multiplicands {
  std::array<std::array<float, MTiles * kWarpSize>, kMaxSteps> a;
  std::array<Lanes<float>, kMaxSteps> b;
  size_t steps;
};

/// A times B: the even columns of all rows, and then the odd ones.
template <size_t MTiles>
using DotProducts = std::array<std::array<float, MTiles * kWarpSize>, 2>;

template <size_t MTiles>
void multiply(const Multiplicands<MTiles>& multiplicands, DotProducts<MTiles>& products) {
  // Eight independent accumulators hide the latency of the CPU's FMA.
  constexpr size_t kAtOnce = std::min<size_t>(4, MTiles * kVectorsPerTile);
  for (size_t first = 0; first < MTiles * kWarpSize; first += kAtOnce * kWidth) {
    std::array<Vector, kAtOnce> even{};
    std::array<Vector, kAtOnce> odd{};
    for (size_t step = 0; step < multiplicands.steps; ++step) {
      const auto* a = reinterpret_cast<const Vector*>(&multiplicands.a[step][first]);
      const auto take = [&]<size_t Lane>(std::integral_constant<size_t, Lane> /*lane*/) {
        const Vector b_even = repeat_in_quads(&multiplicands.b[step][4 * Lane]);
        const Vector b_odd = repeat_in_quads(&multiplicands.b[step][16 + 4 * Lane]);
        for (size_t v = 0; v < kAtOnce; ++v) {
          const Vector a_element =
              broadcast_in_quads<Lane>(a[v], std::make_index_sequence<kWidth>());
          even[v] = multiply_add(a_element, b_even, even[v]);
          odd[v] = multiply_add(a_element, b_odd, odd[v]);
        }
      };
      [&]<size_t... Lane>(std::index_sequence<Lane...> /*lanes*/) {
        (take(std::integral_constant<size_t, Lane>()), ...);
      }(std::make_index_sequence<4>());
    }
    for (size_t v = 0; v < kAtOnce; ++v) {
      *reinterpret_cast<Vector*>(&products[0][first + v * kWidth]) = even[v];
      *reinterpret_cast<Vector*>(&products[1][first + v * kWidth]) = odd[v];
    }
  }
}

void accumulate(ir::MmaForm form, const uint32_t* accumulators, const float* products,
                uint32_t* out) {
  const auto each = [&](auto add) {
    for (size_t i = 0; i < kWarpSize; ++i) out[i] = add(accumulators[i], products[i]);
  };
  if (!ir::is_integer(form.a)) {
    return each([](uint32_t sum, float product) {
      const float total = std::bit_cast<float>(sum) + product;
      return std::isnan(total) ? 0x7fffffffU : std::bit_cast<uint32_t>(total);
    });
  }
  each([&](uint32_t sum, float product) {
    const auto addend = static_cast<uint32_t>(static_cast<int32_t>(product));
    const uint32_t total = sum + addend;
    const uint32_t overflows = ((sum ^ total) & (addend ^ total)) >> 31 & form.saturates;
    return overflows != 0 ? 0x7fffffffU + (sum >> 31) : total;
  });
}

template <size_t MTiles>
[[gnu::flatten]] const Step* mma(const Step* step, Warp& warp) {
  warp.require_all_lanes(step);
  const auto form = ir::MmaForm::of(step->immediate);
  const Slot* a = warp.block.code.operands(step, form.operands());
  const Slot* b = a + MTiles * form.k_tiles;
  const Slot* accumulators = b + form.k_tiles;

  Multiplicands<MTiles> multiplicands;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  const size_t count = ir::elements_per_word(form.a);
  multiplicands.steps = count * form.k_tiles;
  for (size_t k = 0; k < form.k_tiles; ++k) {
    for (size_t tile = 0; tile < MTiles; ++tile) {
      widen(form.a, warp.at<uint32_t>(a[k * MTiles + tile]),
            &multiplicands.a[k * count][tile * kWarpSize], MTiles * kWarpSize);
    }
    alignas(64) Lanes<uint32_t> columns;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    interleave(warp.at<uint32_t>(b[k]), columns.data());
    widen(form.b, columns.data(), multiplicands.b[k * count].data(), kWarpSize);
  }

  alignas(64) DotProducts<MTiles> products;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  multiply(multiplicands, products);
  // A result may share its slot with any operand, so all are computed before one is written.
  alignas(64) std::array<Lanes<uint32_t>, 2 * MTiles> results;  // NOLINT(*-member-init)
  for (size_t i = 0; i < results.size(); ++i) {
    accumulate(form, warp.at<uint32_t>(accumulators[i]), &products[i % 2][i / 2 * kWarpSize],
               results[i].data());
  }
  for (size_t i = 0; i < results.size(); ++i) {
    write_lanes(warp.at<uint32_t>(step->results[i]), kAllLanes,
                [&](size_t lane) { return results[i][lane]; });
  }
  return step + 1;
}

}  // namespace

[[gnu::flatten]] Handler mma_handler(const ir::Instruction& instruction) {
  return ir::MmaForm::of(instruction.immediate).m_tiles == 1 ? &mma<1> : &mma<2>;
}

}  // namespace softwarp::engine::interpreter::SOFTWARP_SIMD_LEVEL
