#pragma once

// Philox4x32-10, from Salmon and others, "Parallel random numbers: as easy as 1, 2, 3" (2011), and
// the numbers that cuRAND's device API makes of it.

#include <array>
#include <cstdint>
#include <optional>

namespace softwarp::bridge::rng {

/// A seed, and an offset into each of its subsequences, as curand_init takes them.
struct Philox {
  uint64_t seed = 0;
  uint64_t offset = 0;  ///< In words. A generator's is a multiple of 4.

  /// The counter that gives a subsequence's next four words, after `calls` calls of curand4.
  [[nodiscard]] uint64_t counter(uint64_t calls) const { return offset / 4 + calls; }
};

/// How many counters are computed at once. It is also the size of the blocks of most of PyTorch's
/// random kernels.
inline constexpr int kBatch = 256;

/// A batch's output as a structure of arrays: word `w` of counter `i` is at `w * kBatch + i`.
using Words = std::array<uint32_t, 4 * kBatch>;

/// Which half of Philox's 128-bit counter increases by one from each entry of a batch to the next.
enum class Increment : uint8_t { Counter, Subsequence };

/// Computes the first `count` entries of a batch, starting at `counter` and `subsequence`.
void generate(Words& words, int count, uint64_t seed, uint64_t counter, uint64_t subsequence,
              Increment increment, uint32_t rounds = 10);

/// curand_uniform, which is in (0, 1].
inline float to_uniform(uint32_t word) { return static_cast<float>(word) * 0x1p-32F + 0x1p-33F; }

/// The samples of curand_uniform4 and curand_normal4, or of their forms for two doubles, laid out
/// like the words. At least the first `count` are computed.
void uniform(const Words& words, int count, float* samples);
void uniform(const Words& words, int count, double* samples);
void normal(const Words& words, int count, float* samples);
void normal(const Words& words, int count, double* samples);

/// The samples of curand_uniform4 for `count` counters, each counter's four together.
void uniform_in_order(const Words& words, int count, float* samples);

/// Replaces positive, normal numbers by their logarithms.
void take_logarithms(float* values, int count);

/// One thread's curandStatePhilox4_32_10_t.
class Subsequence {
 public:
  Subsequence(Philox philox, uint64_t thread)
      : seed_(philox.seed), counter_(philox.counter(0)), thread_(thread) {}

  uint32_t word();
  float uniform() { return to_uniform(word()); }
  float normal();
  double normal_double();

 private:
  uint64_t seed_;
  uint64_t counter_;
  uint64_t thread_;
  std::array<uint32_t, 4> words_{};
  size_t used_ = 4;
  std::optional<float> spare_normal_;
};

}  // namespace softwarp::bridge::rng
