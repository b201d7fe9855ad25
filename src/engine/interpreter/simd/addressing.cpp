#include "engine/interpreter/simd/addressing.h"

#include <bit>

namespace softwarp::engine::interpreter::SOFTWARP_SIMD_LEVEL {
namespace {

/// For a value that fits.
int32_t floor_of(float value) {
  const auto whole = static_cast<int32_t>(value);
  return whole - (value < static_cast<float>(whole) ? 1 : 0);
}

template <class T>
T within(T value, T low, T high) {
  const T raised = value < low ? low : value;
  return raised > high ? high : raised;
}

/// Exact for an index within a few periods of 0, and periods up to 2^18.
int32_t modulo(int32_t index, int32_t period) {
  return index - period * floor_of((static_cast<float>(index) + 0.5F) / static_cast<float>(period));
}

}  // namespace

[[gnu::flatten]] void find_taps(const TextureAxis& axis, const Lanes<uint32_t>& coordinates,
                                Taps& taps) {
  constexpr float kAllEven = 0x1p24F;  // From here up, every float is an even integer.
  constexpr float kMargin = 16;        // More than any offset.
  constexpr uint32_t kInfinity = 0x7f800000;
  const auto size = static_cast<float>(axis.size);
  Lanes<float> at;
  for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
    const uint32_t bits = coordinates[lane];
    at[lane] = std::bit_cast<float>((bits & ~(1U << 31)) > kInfinity ? 0 : bits);
  }

  // Only linear memory, which is not for filtering, is long enough to overflow the steps below.
  float end = axis.linear ? within(size, 0.0F, 0x1p21F) : size;
  if (axis.mode == AddressMode::Wrap || axis.mode == AddressMode::Mirror) {
    // Reduce to one period. The remainder keeps the coordinate's sign, so it is exact.
    const float period = axis.mode == AddressMode::Wrap ? 1 : 2;
    const float frequency = 1 / period;
    for (float& x : at) x = within(x, -kAllEven, kAllEven);
    for (float& x : at) x -= period * static_cast<float>(static_cast<int32_t>(x * frequency));
    end *= period;
  }
  const float scale = axis.normalized ? size : 1;
  for (float& x : at) x = within(x * scale, -end - kMargin, end + kMargin);

  if (!axis.linear) {
    for (uint32_t lane = 0; lane < kWarpSize; ++lane) taps.index[0][lane] = floor_of(at[lane]);
    return;
  }
  // The position is rounded as a whole, so a fraction just under 1 carries.
  for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
    const int32_t half_steps = floor_of(at[lane] * (2 * kWeightSteps));
    const int32_t steps = ((half_steps + 1) >> 1) - 128;
    taps.index[0][lane] = steps >> 8;
    taps.index[1][lane] = (steps >> 8) + 1;
    taps.weight[lane] = static_cast<float>(steps & 255) * (1 / kWeightSteps);
  }
}

[[gnu::flatten]] void apply_address_mode(AddressMode mode, int32_t size, Lanes<int32_t>& indices) {
  switch (mode) {
    case AddressMode::Wrap:
      for (int32_t& i : indices) i = modulo(i, size);
      break;
    case AddressMode::Clamp:
      for (int32_t& i : indices) i = within(i, 0, size - 1);
      break;
    case AddressMode::Mirror:
      for (int32_t& i : indices) {
        const int32_t forward = modulo(i, 2 * size);
        i = forward < size ? forward : 2 * size - 1 - forward;
      }
      break;
    case AddressMode::Border:
      for (int32_t& i : indices) {
        i = static_cast<uint32_t>(i) < static_cast<uint32_t>(size) ? i : kOutside;
      }
      break;
  }
}

}  // namespace softwarp::engine::interpreter::SOFTWARP_SIMD_LEVEL
