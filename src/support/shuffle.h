#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>

// What all parts of --shuffle have in common: the seed, the orders that follow from it, and poison.
namespace softwarp {

/// The run's seed, or nothing without --shuffle.
[[nodiscard]] std::optional<uint64_t> shuffle_seed();
/// Prints the seed, unless the run is quiet.
void announce_shuffle(uint64_t seed);

/// Steele, Lea and Flood's SplitMix64. Unlike std::mt19937_64 it costs nothing to seed, so each
/// launch and block can have a sequence of its own, which no other's timing disturbs.
class SplitMix {
 public:
  /// Each `key` gives another sequence.
  SplitMix(uint64_t seed, uint64_t key) : state_(seed) { state_ = next() ^ key; }

  uint64_t next() {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
  }
  /// From 0 to `count` - 1.
  size_t below(size_t count) { return static_cast<size_t>(__uint128_t{next()} * count >> 64); }

  /// Sattolo's algorithm, which leaves no item in its place. So the order is never the ordinary
  /// one, and the first item never stays first.
  template <class T>
  void derange(std::span<T> items) {
    for (size_t i = items.size(); i > 1; --i) std::swap(items[i - 1], items[below(i - 1)]);
  }

 private:
  uint64_t state_;
};

/// The seed's pattern: no byte is zero, and each aligned f16, bf16, f32 and f64 is a NaN.
[[nodiscard]] uint32_t poison_word();
/// Fills host memory with it.
void poison(std::byte* memory, size_t bytes);

}  // namespace softwarp
