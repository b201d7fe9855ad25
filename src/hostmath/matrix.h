#pragma once

#include <cstddef>
#include <cstdint>

namespace softwarp::hostmath {

/// Element types. C32 and C64 are pairs of F32 and F64.
enum class Type : uint8_t { I8, I32, F16, BF16, F32, F64, C32, C64 };

constexpr int64_t size_of(Type type) {
  switch (type) {
    case Type::I8: return 1;
    case Type::F16:
    case Type::BF16: return 2;
    case Type::I32:
    case Type::F32: return 4;
    case Type::F64:
    case Type::C32: return 8;
    case Type::C64: return 16;
  }
  return 0;
}

constexpr bool is_complex(Type type) { return type == Type::C32 || type == Type::C64; }

/// A view of a matrix in host memory. Steps count elements, and may be zero or negative, so that
/// transposes, strided vectors and broadcast vectors are all matrices.
struct Matrix {
  std::byte* data = nullptr;
  Type type = Type::F32;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t row_step = 1;
  int64_t column_step = 0;
  bool conjugated = false;

  [[nodiscard]] bool empty() const { return rows == 0 || columns == 0; }

  [[nodiscard]] std::byte* at(int64_t row, int64_t column) const {
    return data + (row * row_step + column * column_step) * size_of(type);
  }

  [[nodiscard]] Matrix transposed() const {
    return {data, type, columns, rows, column_step, row_step, conjugated};
  }

  [[nodiscard]] Matrix block(int64_t row, int64_t column, int64_t height, int64_t width) const {
    return {at(row, column), type, height, width, row_step, column_step, conjugated};
  }

  bool operator==(const Matrix&) const = default;
};

}  // namespace softwarp::hostmath
