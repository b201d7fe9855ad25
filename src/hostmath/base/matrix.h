#pragma once

#include <cstddef>
#include <cstdint>

// Element types and matrix views, which all of host math shares.
namespace softwarp::hostmath {

/// Element types. CI8, C32 and C64 are pairs of I8, F32 and F64. E2M1x2 is a byte of two fp4
/// values, the first in its low half.
enum class Type : uint8_t { I8, I32, I64, E2M1x2, E4M3, E5M2, F16, BF16, F32, F64, CI8, C32, C64 };

constexpr int64_t size_of(Type type) {
  switch (type) {
    case Type::I8:
    case Type::E2M1x2:
    case Type::E4M3:
    case Type::E5M2: return 1;
    case Type::F16:
    case Type::BF16:
    case Type::CI8: return 2;
    case Type::I32:
    case Type::F32: return 4;
    case Type::I64:
    case Type::F64:
    case Type::C32: return 8;
    case Type::C64: return 16;
  }
  return 0;
}

constexpr bool is_complex(Type type) { return type >= Type::CI8; }

/// Whether the type is fp8 or fp4.
constexpr bool is_narrow(Type type) { return type >= Type::E2M1x2 && type <= Type::E5M2; }

/// The type of a complex type's real and imaginary parts. A real type maps to itself.
constexpr Type real_type(Type type) {
  if (type == Type::CI8) return Type::I8;
  if (type == Type::C32) return Type::F32;
  return type == Type::C64 ? Type::F64 : type;
}

/// The type in which a GEMM with operands of this type accumulates: F32, F64, C32 or C64.
constexpr Type accumulator_type(Type factor) {
  if (factor <= Type::I64) return Type::F64;  // Exact for I8 while k is below 2^39.
  if (factor <= Type::F32) return Type::F32;
  return factor == Type::CI8 ? Type::C32 : factor;
}

constexpr int64_t divide_up(int64_t length, int64_t piece) { return (length + piece - 1) / piece; }

/// A view of a matrix in host memory. Strides count elements, and may be zero or negative, so that
/// transposes, strided vectors and broadcast vectors are all matrices.
struct Matrix {
  std::byte* data = nullptr;
  Type type = Type::F32;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t row_stride = 1;
  int64_t column_stride = 0;
  bool conjugated = false;

  [[nodiscard]] bool empty() const { return rows == 0 || columns == 0; }

  [[nodiscard]] std::byte* at(int64_t row, int64_t column) const {
    return data + (row * row_stride + column * column_stride) * size_of(type);
  }

  template <class T>
  [[nodiscard]] T* column(int64_t index) const {
    return reinterpret_cast<T*>(at(0, index));
  }

  [[nodiscard]] Matrix transposed() const {
    return {data, type, columns, rows, column_stride, row_stride, conjugated};
  }

  /// The conjugate transpose.
  [[nodiscard]] Matrix adjoint() const {
    return {data, type, columns, rows, column_stride, row_stride, is_complex(type) && !conjugated};
  }

  [[nodiscard]] Matrix block(int64_t row, int64_t column, int64_t height, int64_t width) const {
    return {at(row, column), type, height, width, row_stride, column_stride, conjugated};
  }

  bool operator==(const Matrix&) const = default;
};

/// Whether a matrix with positive strides spans less than 2 GiB. Kernels of OpenBLAS and oneDNN
/// keep byte offsets in 32 bits: on AVX-512, the small-matrix sgemm scatters with offsets of 15 *
/// ldc.
inline bool has_32_bit_offsets(const Matrix& m) {
  const int64_t last = (m.rows - 1) * m.row_stride + (m.columns - 1) * m.column_stride;
  return last < INT32_MAX / size_of(m.type);
}

}  // namespace softwarp::hostmath
