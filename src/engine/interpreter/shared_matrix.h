#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "engine/interpreter/async_work.h"
#include "ir/matrix_descriptor.h"

namespace softwarp::engine::interpreter {

/// The 16 bytes that swizzling moves together.
using Chunk = std::array<uint64_t, 2>;

/// Gives a byte to each of the 16 elements of 4 or 6 bits that are packed at the start of a chunk.
/// An fp6 takes bits 0 to 5. An e2m1 takes bits 2 to 5, where it reads as an e2m3 of the same
/// value.
constexpr Chunk unpacked(Chunk chunk, uint32_t bits) {
  const auto spread = [bits](uint64_t eight) {
    const auto halve = [&](uint32_t count, uint64_t places) {
      const uint64_t mask = ((uint64_t{1} << count * bits) - 1) * places;
      eight = (eight & mask) | (eight >> count * bits & mask) << count * 8;
    };
    halve(4, 1);
    halve(2, 0x0000'0001'0000'0001);
    halve(1, 0x0001'0001'0001'0001);
    return eight << (6 - bits);
  };
  return {spread(chunk[0]), spread(chunk[0] >> 8 * bits | chunk[1] << (64 - 8 * bits))};
}

/// Where a tcgen05 shared-memory descriptor puts a matrix (PTX ISA, "Shared memory descriptor").
class SharedMatrix {
 public:
  using Layout = ir::MatrixDescriptor;

  /// How an instruction reads the matrix.
  struct Shape {
    uint32_t chunks = 2;  ///< Along K.
    bool is_transposed = false;
    uint32_t element_bytes = 1;  ///< 1 for narrower elements too.
  };

  /// Faults if the descriptor's modes do not go with the shape.
  SharedMatrix(const Issuer& issuer, uint64_t descriptor, Shape shape);

  [[nodiscard]] const Shape& shape() const { return shape_; }

  /// The address of chunk number `chunk` along K, in row or column `mn` of a K-major matrix.
  [[nodiscard]] uint32_t k_major_address(uint32_t mn, uint32_t chunk) const {
    return chunk < first_chunks_ ? first_.k_major_address(mn, chunk)
                                 : rest_.k_major_address(mn, chunk - first_chunks_);
  }
  /// Lists the chunks that hold chunk number `chunk` along K of `count` rows or columns, and
  /// returns the highest address. A transposed matrix has them in squares, each listed along K. It
  /// has 32-byte atoms if its elements have 4 bytes, and only then.
  uint32_t list_chunks(uint32_t chunk, uint32_t first, uint32_t count,
                       uint32_t* __restrict addresses) const {
    const auto list = [=](auto address_of) {
      uint32_t highest = 0;
      for (uint32_t i = 0; i < count; ++i) {
        addresses[i] = address_of(first + i);
        highest = std::max(highest, addresses[i]);
      }
      return highest;
    };
    if (!shape_.is_transposed) return list([&](uint32_t mn) { return k_major_address(mn, chunk); });
    const Layout layout = first_;
    if (shape_.element_bytes == 4)
      return list(
          [=](uint32_t mn) { return layout.wide_atom_address(mn / 4, chunk * 4 + mn % 4); });
    const uint32_t log_side = shape_.element_bytes == 2 ? 3 : 4;
    return list([=](uint32_t mn) {
      return layout.mn_major_address(mn >> log_side,
                                     chunk << log_side | (mn & ((1U << log_side) - 1)));
    });
  }

 private:
  Shape shape_;
  Layout first_;
  /// With an absolute leading stride, a row that reaches a 128-byte boundary goes on from there.
  Layout rest_;
  uint32_t first_chunks_;
};

}  // namespace softwarp::engine::interpreter
