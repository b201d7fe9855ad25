#pragma once

#include <array>
#include <cstdint>

#include "engine/interpreter/shared_matrix.h"
#include "engine/interpreter/strip.h"

// What tensor_mma.cpp hands to the vector code in simd/tensor_product.cpp.
namespace softwarp::engine::interpreter {

inline constexpr uint32_t kMaxTensorN = 256;
/// How far .ws can move B's first column.
inline constexpr uint32_t kMaxColumnShift = 32;
inline constexpr uint32_t kMaxScaleBlocks = 6;

/// A or B. For an A in tensor memory, only the matrix's shape counts.
struct TensorFactor {
  ir::Element type;      ///< After unpacking.
  uint32_t packed_bits;  ///< 4 or 6 if its chunks in shared memory need unpacked(), and else 0.
  SharedMatrix matrix;
};

/// Where the scale factors of A or B begin in tensor memory (PTX ISA, "Block Scaling").
struct TensorScales {
  uint32_t address = 0;
  uint32_t first_byte = 0;
};

/// The operands of one tcgen05.mma, decoded and valid. Only its addresses remain to be checked.
struct TensorProduct {
  Issuer issuer;
  ir::TensorForm form;
  TensorFactor a;
  TensorFactor b;
  ir::Accumulator accumulator = ir::Accumulator::F32;
  bool accumulates = false;
  bool negates = false;

  // PTX ISA, "Data Path Layout Organization". A lane holds one row of A, of D and of the metadata.
  uint32_t rows = 0;  ///< In each block: 32, 64 or 128.
  uint32_t n = 0;
  /// D's columns are cut into this many equal parts, and each part has `rows` lanes of its own.
  uint32_t parts = 1;

  uint32_t d_address = 0;
  uint32_t a_address = 0;  ///< If A is in tensor memory.
  uint32_t metadata_address = 0;

  uint32_t scale_blocks = 0;
  bool scales_are_ue8m0 = false;  ///< Or else ue4m3.
  TensorScales a_scales{};
  TensorScales b_scales{};

  std::array<uint32_t, 8> disabled_lanes{};  ///< 4 words for each block.
  uint32_t column_shift = 0;
  std::array<uint64_t, kMaxTensorN / 64> zero_columns{};

  /// Whether each 16 rows take one half of a group of 32 lanes. D's address says which.
  [[nodiscard]] bool uses_half_lanes() const { return rows * parts < ir::kTensorLanes; }
  [[nodiscard]] uint32_t k() const {
    return b.matrix.shape().chunks * 4 * ir::elements_per_word(b.type);
  }
};

/// Faults if the issuer's tcgen05.mma is invalid.
TensorProduct decode_tensor_mma(const Issuer& issuer);

/// Buffers for the operands, too large for the stack. The floats are laid out as a Strip's.
struct alignas(64) TensorWorkspace {
  /// Rows of A or columns of B, for each chunk along K.
  std::array<std::array<Chunk, kMaxTensorN + kMaxColumnShift>, 4> chunks;
  std::array<float, size_t{kMaxStripK} * kStripLanes> a;
  std::array<float, size_t{kMaxStripK} * kStripLanes> expanded_a;  ///< For .sp.
  std::array<float, size_t{kMaxStripK} * kMaxTensorN> b;
  std::array<float, size_t{kMaxScaleBlocks} * kStripLanes> a_scales;
  std::array<float, size_t{kMaxScaleBlocks} * kMaxTensorN> b_scales;
};

}  // namespace softwarp::engine::interpreter
