#include "ortho/resident_weights.h"

#include <vector>

#include "ortho/checks.h"

namespace lowbit::ortho {
namespace {

std::vector<uint32_t> make_tiles(const Weights& weights, int k_tiles) {
  constexpr int kTileWords = 4 * kWarpSize;
  const int64_t row_bytes = packed_row_bytes(weights.in_features);
  std::vector<uint32_t> words(ceil_div(weights.out_features, kTileRows) * k_tiles * kTileWords,
                              kZeroWord);
  for (int64_t n = 0; n < weights.out_features; ++n) {
    const uint8_t* row = &weights.base[n * row_bytes];
    uint32_t* tiles = &words[n / kTileRows * k_tiles * kTileWords];
    for (int k = 0; k < weights.in_features; ++k) {
      const int lane = n % 8 * 4 + k / 8 % 4;
      const int word = k / 32 % 2 * 2 + n / 8 % 2;
      // Flipping the sign bit of a two's-complement nibble adds 8.
      const uint32_t nibble = row[k / 2] >> k % 2 * 4 & 15;
      tiles[k / kTileK * kTileWords + lane * 4 + word] ^= nibble << 4 * nibble_of(k % 8);
    }
  }
  return words;
}

std::vector<Entry> make_entries(const Residual& residual) {
  std::vector<Entry> entries(residual.values.size());
  for (size_t j = 0; j < entries.size(); ++j) {
    entries[j] = {residual.columns[j], residual.values[j]};
  }
  return entries;
}

template <class T>
DeviceMemory upload_array(const std::vector<T>& values) {
  return upload(values.data(), values.size() * sizeof(T));
}

}  // namespace

ResidentWeights::ResidentWeights(const Weights& weights) {
  view_.n = static_cast<int>(weights.out_features);
  view_.k = static_cast<int>(weights.in_features);
  view_.k_tiles = padded_k_tiles(view_.k);

  tiles_ = upload_array(make_tiles(weights, view_.k_tiles));
  scales_ = upload_array(weights.scales);
  row_offsets_ = upload_array(weights.residual.row_offsets);
  entries_ = upload_array(make_entries(weights.residual));

  view_.tiles = static_cast<const uint4*>(tiles_.get());
  view_.scales = static_cast<const float*>(scales_.get());
  view_.row_offsets = static_cast<const uint32_t*>(row_offsets_.get());
  view_.entries = static_cast<const Entry*>(entries_.get());
}

}  // namespace lowbit::ortho
