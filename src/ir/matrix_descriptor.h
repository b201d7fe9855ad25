#pragma once

#include <cstdint>

namespace softwarp::ir {

constexpr uint32_t select(bool condition, uint32_t then, uint32_t otherwise) {
  return condition ? then : otherwise;
}

/// The layout in shared memory that a matrix descriptor gives: PTX ISA, "Canonical Layouts". A Word
/// is a number for tcgen05, which reads descriptors as it runs, and a Term for wgmma.
template <class Word, class Flag>
struct DescribedMatrix {
  /// From the descriptor's two words. Its swizzle spans 16 << `swizzle` bytes.
  DescribedMatrix(Word low, Word high, Word swizzle, Flag swizzles)
      : start_((low & 0x3fff) << 4),
        leading_((low >> 16 & 0x3fff) << 4),
        stride_((high & 0x3fff) << 4),
        phase_(high >> 17 & 7),
        swizzle_(swizzle),
        chunk_mask_((((swizzle & 0) + 1) << swizzle) - 1),
        swizzles_(swizzles) {}

  /// The address of 16 bytes along K, in a row of A or a column of B.
  [[nodiscard]] Word along_k(Word line, Word chunk) const {
    return swizzled(start_ + (line >> 3) * stride_ + ((line & 7) << (swizzle_ + 4)) +
                    chunk * select(swizzles_, 16, leading_));
  }

  /// The address of 16 bytes along M or N, for a transposed matrix.
  [[nodiscard]] Word across_k(Word chunk, Word k) const {
    return swizzled(start_ + ((chunk & chunk_mask_) << 4) + ((k & 7) << (swizzle_ + 4)) +
                    (chunk >> swizzle_) * select(swizzles_, leading_, stride_) +
                    (k >> 3) * select(swizzles_, stride_, leading_));
  }

 private:
  [[nodiscard]] Word swizzled(Word address) const {
    return address ^ (((address >> 7) - phase_) & chunk_mask_) << 4;
  }

  Word start_;
  Word leading_;
  Word stride_;
  Word phase_;
  Word swizzle_;
  Word chunk_mask_;
  Flag swizzles_;
};

}  // namespace softwarp::ir
