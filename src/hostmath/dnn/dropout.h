#pragma once

#include <cstdint>

#include "hostmath/dnn/pointwise.h"

namespace softwarp::hostmath::dnn {

/// SplitMix64's output number `index` for a seed.
constexpr uint64_t random_bits(uint64_t seed, uint64_t index) {
  uint64_t bits = seed + (index + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

/// Generates dropout masks. A mask is identified by its key, and is regenerated for the backward
/// pass.
struct DropoutState {
  uint64_t seed;
  uint64_t uses;

  uint64_t next_key() { return random_bits(seed, uses++); }
};

/// Zeroes each element with this probability, and scales the rest to keep the mean. The mask
/// depends on the key and on the elements' indices, but not on the memory layout.
inline void drop_out(double probability, uint64_t key, const Tensor& x, const Target& y) {
  const auto threshold = static_cast<uint64_t>(probability * 0x1p32);
  with_precision(x.type, [&]<class T>(T) {
    const auto scale = static_cast<T>(probability < 1 ? 1 / (1 - probability) : 0);
    const auto source = [&](const Blocks& blocks, const Blocks::Block& block, T* out) {
      const T* const in = blocks.read(1, block, out);
      const Blocks::Placement place = blocks.place(2, block);
      for (int64_t line = 0, at = 0; line < block.lines; ++line) {
        for (int64_t i = 0; i < block.length; ++i, ++at) {
          const int64_t index = place.first + line * place.line_stride + i * place.element_stride;
          out[at] = random_bits(key, index) >> 32 < threshold ? 0 : scale * in[at];
        }
      }
      return out;
    };
    produce<T>({x, x.row_major(nullptr, x.type)}, source, y);
  });
}

}  // namespace softwarp::hostmath::dnn
