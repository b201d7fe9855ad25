#include "engine/interpreter/simd/texels.h"

#include <bit>
#include <cmath>

#include "numerics/half.h"
#include "support/device_address.h"

namespace softwarp::engine::interpreter::SOFTWARP_SIMD_LEVEL {
namespace {

/// Signed channels are sign-extended.
template <class Channel>
[[gnu::flatten]] void load(const Lanes<uint64_t>& addresses, uint32_t channel,
                           Lanes<uint32_t>& values) {
  for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr, bugprone-signed-char-misuse): both are meant.
    const int64_t value = reinterpret_cast<const Channel*>(addresses[lane])[channel];
    values[lane] = static_cast<uint32_t>(value);
  }
}

auto loader_for(TexelFormat format) {
  const bool is_signed = format.kind == ChannelKind::Signed;
  switch (format.channel_bytes) {
    case 1: return is_signed ? &load<int8_t> : &load<uint8_t>;
    case 2: return is_signed ? &load<int16_t> : &load<uint16_t>;
    default: return &load<uint32_t>;
  }
}

/// IEC 61966-2-1.
const std::array<float, 256>& srgb_to_linear() {
  static const auto table = [] {
    std::array<float, 256> linear{};
    for (size_t i = 0; i < linear.size(); ++i) {
      const double value = static_cast<double>(i) / 255;
      linear[i] = static_cast<float>(value <= 0.04045 ? value / 12.92
                                                      : std::pow((value + 0.055) / 1.055, 2.4));
    }
    return linear;
  }();
  return table;
}

void promote(const Texture& texture, uint32_t channel, Lanes<uint32_t>& values) {
  const TexelFormat format = texture.format;
  if (format.kind == ChannelKind::Float && format.channel_bytes == 2) {
    for (uint32_t& value : values) {
      value = std::bit_cast<uint32_t>(numerics::f16_to_float(static_cast<uint16_t>(value)));
    }
  } else if (texture.srgb && channel < 3) {
    const auto& table = srgb_to_linear();
    for (uint32_t& value : values) value = std::bit_cast<uint32_t>(table[value]);
  } else if (texture.normalized_values) {
    const auto scale = static_cast<float>(format.largest());
    for (uint32_t& value : values) {
      const float scaled = static_cast<float>(static_cast<int32_t>(value)) / scale;
      value = std::bit_cast<uint32_t>(scaled < -1 ? -1.0F : scaled);
    }
  }
}

}  // namespace

[[gnu::flatten]] void read_texels(const Texture& texture, const TextureLevel& level,
                                  const Lanes<int32_t>& x, const Lanes<int32_t>& y,
                                  const Lanes<int32_t>& z, const std::array<uint32_t, 4>& border,
                                  Texels& texels) {
  const uint32_t bytes = texture.format.bytes();
  const uint64_t first = host_address(level.address);
  Lanes<uint32_t> inside;  // All bits, or none.
  Lanes<uint64_t> addresses;
  uint32_t all_inside = ~0U;
  for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
    inside[lane] = (x[lane] | y[lane] | z[lane]) < 0 ? 0 : ~0U;
    all_inside &= inside[lane];
    // The largest arrays have 2^28 rows.
    const uint32_t row = (z[lane] * level.height + y[lane]) & inside[lane];
    const uint32_t column = x[lane] & inside[lane];
    addresses[lane] = first + uint64_t{row} * level.pitch + uint64_t{column} * bytes;
  }

  const auto load_channel = loader_for(texture.format);
  for (uint32_t channel = 0; channel < texture.format.channels; ++channel) {
    Lanes<uint32_t>& values = texels[channel];
    load_channel(addresses, channel, values);
    promote(texture, channel, values);
    if (all_inside != 0) continue;
    const uint32_t outside = border[channel];
    for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
      values[lane] = (values[lane] & inside[lane]) | (outside & ~inside[lane]);
    }
  }
}

}  // namespace softwarp::engine::interpreter::SOFTWARP_SIMD_LEVEL
