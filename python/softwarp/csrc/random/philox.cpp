#include "random/philox.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numbers>
#include <utility>

#include "common/vectorized.h"

namespace softwarp::bridge::rng {
namespace {

struct Block {
  uint32_t x, y, z, w;
};

constexpr uint32_t kMultiplierX = 0xd2511f53;
constexpr uint32_t kMultiplierZ = 0xcd9e8d57;
constexpr uint32_t kWeylLow = 0x9e3779b9;
constexpr uint32_t kWeylHigh = 0xbb67ae85;

Block block_at(uint64_t seed, uint64_t counter, uint64_t subsequence, uint32_t rounds = 10) {
  const auto low = [](uint64_t value) { return static_cast<uint32_t>(value); };
  Block block{low(counter), low(counter >> 32), low(subsequence), low(subsequence >> 32)};
  for (uint32_t round = 0; round < rounds; ++round) {
    const uint64_t product_x = uint64_t{block.x} * kMultiplierX;
    const uint64_t product_z = uint64_t{block.z} * kMultiplierZ;
    block = {low(product_z >> 32) ^ block.y ^ (low(seed) + round * kWeylLow), low(product_z),
             low(product_x >> 32) ^ block.w ^ (low(seed >> 32) + round * kWeylHigh),
             low(product_x)};
  }
  return block;
}

#ifdef __x86_64__
/// block_at for eight counters at a time. Each word is the low half of a 64-bit lane, where
/// vpmuludq wants it. Compilers shuffle 32-bit lanes instead, which takes three times as long.
[[gnu::flatten, gnu::target("avx2")]] void generate_avx2(Words& words, int count, uint64_t seed,
                                                         uint64_t counter, uint64_t subsequence,
                                                         Increment increment, uint32_t rounds) {
  using Lanes [[gnu::vector_size(32)]] = uint64_t;
  using Halves [[gnu::vector_size(32)]] = int32_t;
  struct Blocks {
    Lanes x, y, z, w;
  };
  const auto start = [=](Lanes indices) __attribute__((target("avx2"))) {
    const Lanes counters = (increment == Increment::Counter ? indices : Lanes{}) + counter;
    const Lanes subsequences = (increment == Increment::Counter ? Lanes{} : indices) + subsequence;
    return Blocks{counters, counters >> 32, subsequences, subsequences >> 32};
  };
  const auto mix = [](Blocks blocks, Lanes low_key,
                      Lanes high_key) __attribute__((target("avx2"))) {
    const auto product_x =
        Lanes(__builtin_ia32_pmuludq256(Halves(blocks.x), Halves(Lanes{} + kMultiplierX)));
    const auto product_z =
        Lanes(__builtin_ia32_pmuludq256(Halves(blocks.z), Halves(Lanes{} + kMultiplierZ)));
    return Blocks{product_z >> 32 ^ (blocks.y ^ low_key), product_z,
                  product_x >> 32 ^ (blocks.w ^ high_key), product_x};
  };
  for (int first = 0; first < count; first += 8) {
    Blocks even = start(Lanes{0, 2, 4, 6} + first);
    Blocks odd = start(Lanes{1, 3, 5, 7} + first);
    Lanes low_key = Lanes{} + seed;
    Lanes high_key = low_key >> 32;
    for (uint32_t round = 0; round < rounds; ++round) {
      even = mix(even, low_key, high_key);
      odd = mix(odd, low_key, high_key);
      low_key += kWeylLow;
      high_key += kWeylHigh;
    }
    const auto store = [&](int part, Lanes even_words, Lanes odd_words)
                           __attribute__((target("avx2"))) {
                             const Lanes both = (even_words & UINT32_MAX) | odd_words << 32;
                             std::memcpy(&words[first + part * kBatch], &both, sizeof both);
                           };
    store(0, even.x, odd.x);
    store(1, even.y, odd.y);
    store(2, even.z, odd.z);
    store(3, even.w, odd.w);
  }
}
#endif

double to_uniform_double(uint32_t low, uint32_t high) {
  return static_cast<double>(low ^ uint64_t{high} << 21) * 0x1p-53 + 0x1p-54;
}

/// This and sine_and_cosine stand in for libm's functions, which would keep a loop from being
/// vectorised. They are accurate to 3 ulps.
float logarithm(float value) {
  // value = mantissa * 2^exponent, with the mantissa between the roots of 1/2 and 2.
  const auto bits = std::bit_cast<int32_t>(value);
  const int32_t exponent = (bits - std::bit_cast<int32_t>(std::numbers::sqrt2_v<float> / 2)) >> 23;
  const auto mantissa = std::bit_cast<float>(bits - (exponent << 23));
  const float s = (mantissa - 1) / (mantissa + 1);  // The logarithm is 2 artanh(s).
  const float z = s * s;
  const float tail = z * (2.F / 3 + z * (2.F / 5 + z * (2.F / 7 + z * (2.F / 9))));
  return static_cast<float>(exponent) * std::numbers::ln2_v<float> + (2 * s + s * tail);
}

template <class Real>
struct Pair {
  Real first, second;
};

/// For angles from 0 to 2 pi.
Pair<float> sine_and_cosine(float angle) {
  constexpr float kQuarterHigh = 1.5703125F;  // Its small multiples are exact.
  constexpr float kQuarterLow = std::numbers::pi / 2 - kQuarterHigh;
  // NOLINTNEXTLINE(bugprone-incorrect-roundings): either neighbour will do.
  const auto quarters = static_cast<int32_t>(angle * (2 / std::numbers::pi_v<float>)+0.5F);
  const float r = angle - quarters * kQuarterHigh - quarters * kQuarterLow;
  const float z = r * r;
  const float sine =
      r - r * z * (1.F / 6 - z * (1.F / 120 - z * (1.F / 5040 - z * (1.F / 362880))));
  const float cosine = 1 - z * (0.5F - z * (1.F / 24 - z * (1.F / 720 - z * (1.F / 40320))));
  const bool odd = (quarters & 1) != 0;
  return {(odd ? cosine : sine) * static_cast<float>(1 - (quarters & 2)),
          (odd ? sine : cosine) * static_cast<float>(1 - ((quarters + 1) & 2))};
}

Pair<float> box_muller(uint32_t for_radius, uint32_t for_angle) {
  constexpr float kStep = 0x1p-31F * std::numbers::pi_v<float>;
  const float radius = std::sqrt(-2 * logarithm(to_uniform(for_radius)));
  const Pair unit = sine_and_cosine(std::fma(static_cast<float>(for_angle), kStep, kStep / 2));
  return {unit.first * radius, unit.second * radius};
}

Pair<double> box_muller(Block block) {
  const double radius = std::sqrt(-2 * std::log(to_uniform_double(block.x, block.y)));
  const double angle = 2 * std::numbers::pi * to_uniform_double(block.z, block.w);
  return {std::sin(angle) * radius, std::cos(angle) * radius};
}

}  // namespace

void generate(Words& words, int count, uint64_t seed, uint64_t counter, uint64_t subsequence,
              Increment increment, uint32_t rounds) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) {
    return generate_avx2(words, count, seed, counter, subsequence, increment, rounds);
  }
#endif
  for (int i = 0; i < count; ++i) {
    const Block block = increment == Increment::Counter
                            ? block_at(seed, counter + i, subsequence, rounds)
                            : block_at(seed, counter, subsequence + i, rounds);
    words[i] = block.x;
    words[i + kBatch] = block.y;
    words[i + 2 * kBatch] = block.z;
    words[i + 3 * kBatch] = block.w;
  }
}

void uniform(const Words& words, int count, float* samples) {
  vectorized(count, [=, in = words.data()](int i) { samples[i] = to_uniform(in[i]); });
}

void uniform(const Words& words, int count, double* samples) {
  for (int i = 0; i < count; ++i) {
    const int first = i + (i & kBatch);
    samples[i] = to_uniform_double(words[first], words[first + kBatch]);
  }
}

void normal(const Words& words, int count, float* samples) {
  for (int start = 0; start < count; start += 2 * kBatch) {
    vectorized(std::min(count - start, kBatch), [in = &words[start], out = samples + start](int i) {
      const Pair pair = box_muller(in[i], in[i + kBatch]);
      out[i] = pair.first;
      out[i + kBatch] = pair.second;
    });
  }
}

void normal(const Words& words, int count, double* samples) {
  for (int i = 0; i < std::min(count, kBatch); ++i) {
    const Pair pair =
        box_muller({words[i], words[i + kBatch], words[i + 2 * kBatch], words[i + 3 * kBatch]});
    samples[i] = pair.first;
    samples[i + kBatch] = pair.second;
  }
}

void uniform_in_order(const Words& words, int count, float* samples) {
  vectorized(count, [=, in = words.data()](int i) {
    samples[4 * i] = to_uniform(in[i]);
    samples[4 * i + 1] = to_uniform(in[i + kBatch]);
    samples[4 * i + 2] = to_uniform(in[i + 2 * kBatch]);
    samples[4 * i + 3] = to_uniform(in[i + 3 * kBatch]);
  });
}

void take_logarithms(float* values, int count) {
  vectorized(count, [=](int i) { values[i] = logarithm(values[i]); });
}

uint32_t Subsequence::word() {
  if (used_ == words_.size()) {
    words_ = std::bit_cast<decltype(words_)>(block_at(seed_, counter_++, thread_));
    used_ = 0;
  }
  return words_[used_++];
}

float Subsequence::normal() {
  if (spare_normal_) return *std::exchange(spare_normal_, std::nullopt);
  const uint32_t for_radius = word();
  const Pair pair = box_muller(for_radius, word());
  spare_normal_ = pair.second;
  return pair.first;
}

double Subsequence::normal_double() { return box_muller({word(), word(), word(), word()}).first; }

}  // namespace softwarp::bridge::rng
