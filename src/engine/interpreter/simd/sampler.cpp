#include <algorithm>
#include <bit>
#include <cmath>

#include "engine/interpreter/simd/addressing.h"
#include "engine/texture/cube.h"

namespace softwarp::engine::interpreter::SOFTWARP_SIMD_LEVEL {
namespace {

using ir::Geometry;

/// A weight of 0 adds nothing, even to an infinity.
float weighted(uint32_t value, float weight) {
  return std::bit_cast<float>(weight == 0 ? 0 : value) * weight;
}

/// The 1, 2, 4 or 8 texels around each lane's coordinates in one level. Bit `axis` of a corner's
/// number says which of that axis's two taps it has.
class Footprint {
 public:
  Footprint(const Texture& texture, const TextureLevel& level, const Fetch& fetch)
      : texture_(texture),
        level_(level),
        fetch_(fetch),
        cube_(fetch.form.geometry == Geometry::Cube),
        axes_(cube_ ? 2 : static_cast<uint32_t>(fetch.form.geometry) + 1),
        linear_(!fetch.form.integer_coordinates && (texture.linear_filter || fetch.form.gather)),
        crosses_faces_(cube_ && linear_ && texture.seamless) {
    for (uint32_t axis = 0; axis < axes_; ++axis) place(axis);
    if (axes_ < 2) taps_[1].index[0].fill(0);
    if (axes_ < 3) choose_slice();
  }

  [[gnu::noinline, gnu::flatten]] void fetch(Texels& result) const {
    if (fetch_.form.gather) return gather(result);
    if (linear_) return filter(result);
    read(0, result);
  }

 private:
  void place(uint32_t axis) {
    const auto size =
        static_cast<int32_t>(std::array{level_.width, level_.height, level_.slices}[axis]);
    const bool exact = fetch_.form.integer_coordinates;
    const AddressMode mode = exact ? AddressMode::Border : texture_.address_modes[axis];
    Taps& taps = taps_[axis];
    if (exact) {
      taps.index[0] = std::bit_cast<Lanes<int32_t>>(*fetch_.coordinates[axis]);
    } else {
      find_taps({size, mode, cube_ || texture_.normalized_coordinates, linear_},
                *fetch_.coordinates[axis], taps);
    }
    Lanes<uint32_t> offsets;
    for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
      const auto packed = static_cast<uint32_t>((*fetch_.detail)[lane] >> 32);
      offsets[lane] = static_cast<int32_t>(packed << (28 - 4 * axis)) >> 28;
    }
    for (uint32_t tap = 0; tap < (linear_ ? 2U : 1U); ++tap) {
      Lanes<int32_t>& indices = taps.index[tap];
      for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
        indices[lane] = static_cast<int32_t>(indices[lane] + offsets[lane]);
      }
      if (crosses_faces_) {
        for (int32_t& index : indices) index = std::clamp(index, -1, size);
      } else {
        apply_address_mode(mode, size, indices);
      }
    }
  }

  /// A layer past the last is the last.
  void choose_slice() {
    const Lanes<uint32_t>& wanted = *fetch_.coordinates[2];
    const uint32_t last = level_.slices - 1;
    Lanes<int32_t>& slices = taps_[2].index[0];
    for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
      slices[lane] = static_cast<int32_t>(wanted[lane] < last ? wanted[lane] : last);
    }
    if (!cube_) return;
    for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
      slices[lane] += static_cast<int32_t>(wanted[lane] % kCubeFaces) - slices[lane] % kCubeFaces;
    }
  }

  [[nodiscard]] const Lanes<int32_t>& indices(uint32_t corner, uint32_t axis) const {
    return taps_[axis].index[corner >> axis & 1];
  }

  void read(uint32_t corner, Texels& texels) const {
    if (crosses_faces_) return read_across_edges(corner, texels);
    read_texels(texture_, level_, indices(corner, 0), indices(corner, 1), indices(corner, 2),
                fetch_.form.integer_coordinates ? std::array<uint32_t, 4>{} : texture_.border,
                texels);
  }

  void read_across_edges(uint32_t corner, Texels& texels) const {
    Lanes<int32_t> x = indices(corner, 0);
    Lanes<int32_t> y = indices(corner, 1);
    Lanes<int32_t> z = indices(corner, 2);
    for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
      const int32_t face = z[lane] % kCubeFaces;
      const CubeTexel texel =
          fold_over_edge({x[lane], y[lane], face}, static_cast<int32_t>(level_.width));
      x[lane] = texel.x;
      y[lane] = texel.y;
      z[lane] += texel.face - face;
    }
    read_texels(texture_, level_, x, y, z, texture_.border, texels);
  }

  /// Only three texels meet at a cube's corner, so their mean stands in for the fourth.
  void share_missing_corners(std::array<Lanes<float>, 8>& weights) const {
    for (uint32_t corner = 0; corner < 4; ++corner) {
      for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
        if (static_cast<uint32_t>(indices(corner, 0)[lane]) < level_.width ||
            static_cast<uint32_t>(indices(corner, 1)[lane]) < level_.width) {
          continue;
        }
        const float third = weights[corner][lane] / 3;
        for (uint32_t other = 0; other < 4; ++other) weights[other][lane] += third;
        weights[corner][lane] = 0;
      }
    }
  }

  void filter(Texels& result) const {
    std::array<Lanes<float>, 8> weights;
    weights[0].fill(1);
    for (uint32_t axis = 0; axis < axes_; ++axis) {
      for (uint32_t corner = 0; corner < 1U << axis; ++corner) {
        Lanes<float>& first = weights[corner];
        Lanes<float>& second = weights[corner | 1U << axis];
        SOFTWARP_INDEPENDENT_LANES
        for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
          second[lane] = first[lane] * taps_[axis].weight[lane];
          first[lane] -= second[lane];  // Exact: all weights are multiples of 2^-24.
        }
      }
    }
    if (crosses_faces_) share_missing_corners(weights);

    const uint32_t channels = texture_.format.channels;
    std::array<Lanes<float>, 4> sums;
    for (uint32_t channel = 0; channel < channels; ++channel) sums[channel].fill(0);
    for (uint32_t corner = 0; corner < 1U << axes_; ++corner) {
      Texels texels;
      read(corner, texels);
      for (uint32_t channel = 0; channel < channels; ++channel) {
        for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
          sums[channel][lane] += weighted(texels[channel][lane], weights[corner][lane]);
        }
      }
    }
    for (uint32_t channel = 0; channel < channels; ++channel) {
      for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
        result[channel][lane] = std::bit_cast<uint32_t>(sums[channel][lane]);
      }
    }
  }

  /// PTX ISA, "tld4": counter-clockwise from the lower left, where y grows downwards.
  void gather(Texels& result) const {
    constexpr std::array<uint32_t, 4> kCorners{2, 3, 1, 0};
    for (size_t i = 0; i < kCorners.size(); ++i) {
      Texels texels;
      read(kCorners[i], texels);
      result[i] = texels[fetch_.form.channel];
    }
  }

  const Texture& texture_;
  const TextureLevel& level_;
  const Fetch& fetch_;
  bool cube_;
  uint32_t axes_;
  bool linear_;
  bool crosses_faces_;
  std::array<Taps, 3> taps_;
};

/// The level that a lane reads, with a fraction if it blends that with the next.
float choose_level(const Texture& texture, const Fetch& fetch, uint32_t lane) {
  auto level = std::bit_cast<float>(static_cast<uint32_t>((*fetch.detail)[lane]));
  if (!fetch.form.integer_coordinates) {
    level = std::fmin(std::fmax(level + texture.level_bias, texture.min_level), texture.max_level);
  }
  level = std::fmin(std::fmax(level, 0.0F), static_cast<float>(texture.levels.size() - 1));
  const float steps = texture.blend_levels ? kWeightSteps : 1;
  return std::floor(level * steps + 0.5F) / steps;
}

void sample_levels(const Texture& texture, const Fetch& fetch, Mask lanes, Texels& result) {
  Lanes<float> chosen;
  uint32_t needed = 0;
  for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
    chosen[lane] = choose_level(texture, fetch, lane);
    if (!has_lane<uint32_t>(lanes, lane)) continue;
    needed |= 1U << static_cast<uint32_t>(chosen[lane]);
    needed |= 1U << static_cast<uint32_t>(std::ceil(chosen[lane]));
  }
  result = {};
  for (; needed != 0; needed &= needed - 1) {
    const int number = std::countr_zero(needed);
    Texels texels;
    Footprint(texture, texture.levels[number], fetch).fetch(texels);
    for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
      const float weight = 1 - std::fabs(chosen[lane] - static_cast<float>(number));
      for (uint32_t channel = 0; weight > 0 && channel < texture.format.channels; ++channel) {
        const uint32_t value = texels[channel][lane];
        uint32_t& sum = result[channel][lane];
        sum = weight == 1
                  ? value
                  : std::bit_cast<uint32_t>(std::bit_cast<float>(sum) + weighted(value, weight));
      }
    }
  }
}

/// What a channel that the format lacks reads as.
uint32_t absent(const Texture& texture, uint32_t channel) {
  if (channel < 3) return 0;
  return texture.returns_floats() ? std::bit_cast<uint32_t>(1.0F) : 1;
}

}  // namespace

[[gnu::flatten]] void sample(const Texture& texture, const Fetch& fetch, Mask lanes,
                             Texels& result) {
  const ir::TextureForm& form = fetch.form;
  if (form.gather && form.channel >= texture.format.channels) {
    for (Lanes<uint32_t>& values : result) values.fill(absent(texture, form.channel));
    return;
  }
  if (form.gather || texture.levels.size() == 1) {
    Footprint(texture, texture.levels[0], fetch).fetch(result);
  } else {
    sample_levels(texture, fetch, lanes, result);
  }
  for (uint32_t channel = texture.format.channels; !form.gather && channel < 4; ++channel) {
    result[channel].fill(absent(texture, channel));
  }
}

}  // namespace softwarp::engine::interpreter::SOFTWARP_SIMD_LEVEL
