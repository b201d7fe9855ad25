#include "engine/interpreter/simd/shared_factor.h"

#include <algorithm>
#include <utility>

#include "engine/interpreter/simd/tile.h"

namespace softwarp::engine::interpreter::SOFTWARP_SIMD_LEVEL {
namespace {

using ByteRow = uint8_t __attribute__((vector_size(sizeof(Chunk))));
using WordRow = uint32_t __attribute__((vector_size(sizeof(Chunk))));

/// Transposes each square of as many chunks as a chunk has elements.
template <class Line, size_t... I>
void transpose_squares(Chunk* chunks, size_t count, std::index_sequence<I...> /*elements*/) {
  constexpr size_t kSide = sizeof...(I);
  for (size_t first = 0; first < count; first += kSide) {
    std::array<Line, kSide> lines{std::bit_cast<Line>(chunks[first + I])...};
#pragma GCC unroll 4
    for (size_t step = 1; step < kSide; step *= 2) {
      const std::array<Line, kSide> old = lines;
#pragma GCC unroll 8
      for (size_t i = 0; i < kSide / 2; ++i) {
        const Line a = old[i];
        const Line b = old[i + kSide / 2];
        lines[2 * i] = __builtin_shufflevector(a, b, (I / 2 + I % 2 * kSide)...);
        lines[2 * i + 1] = __builtin_shufflevector(a, b, (kSide / 2 + I / 2 + I % 2 * kSide)...);
      }
    }
    (std::memcpy(&chunks[first + I], &lines[I], sizeof(Chunk)), ...);
  }
}

template <uint32_t Bits>
void unpack(Chunk* chunks, size_t count) {
  for (size_t i = 0; i < count; ++i) chunks[i] = unpacked(chunks[i], Bits);
}

}  // namespace

[[gnu::flatten]] uint32_t read_shared_factor(const TensorBlock& block, const TensorFactor& factor,
                                             uint32_t first, uint32_t count,
                                             TensorWorkspace& workspace) {
  const SharedMatrix matrix = factor.matrix;  // No store can change a copy.
  const auto [chunks, is_transposed, element_bytes] = matrix.shape();
  // A transposed matrix is read in whole squares and whole tiles.
  const uint32_t unit_mask = !is_transposed ? 0 : element_bytes == 1 ? 15 : kTileRows - 1;
  const uint32_t skipped = first & unit_mask;
  first -= skipped;
  count = (skipped + count + unit_mask) & ~unit_mask;

  alignas(64) std::array<uint32_t, kMaxTensorN + kMaxColumnShift> addresses;
  for (uint32_t c = 0; c < chunks; ++c) {
    const std::byte* shared =
        block.shared_up_to(matrix.list_chunks(c, first, count, addresses.data()));
    Chunk* out = workspace.chunks[c].data();
    for (size_t i = 0; i < count; i += kTileRows) {
      const Tile tile = gather([&](size_t r) { return shared + addresses[i + r]; });
      put(is_transposed && element_bytes == 2 ? transposed(tile) : tile, out + i);
    }
    if (factor.packed_bits == 4) unpack<4>(out, count);
    if (factor.packed_bits == 6) unpack<6>(out, count);
    if (is_transposed && element_bytes == 1)
      transpose_squares<ByteRow>(out, count, std::make_index_sequence<16>());
    if (is_transposed && element_bytes == 4)
      transpose_squares<WordRow>(out, count, std::make_index_sequence<4>());
  }
  return skipped;
}

}  // namespace softwarp::engine::interpreter::SOFTWARP_SIMD_LEVEL
