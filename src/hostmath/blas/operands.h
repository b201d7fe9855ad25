#pragma once

#include <cstddef>
#include <cstdint>

#include "hostmath/base/matrix.h"
#include "hostmath/base/scratch.h"

// Operands in the forms that the Fortran routines of BLAS and LAPACK take.
namespace softwarp::hostmath {

/// A contiguous view of a vector in its accumulator type. It is a copy only if the vector is
/// strided, conjugated or of another type.
class BlasVector {
 public:
  explicit BlasVector(const Matrix& vector);

  [[nodiscard]] const Matrix& matrix() const { return view_; }
  [[nodiscard]] std::byte* data() const { return view_.data; }

  /// If this is a copy, stores it back to the vector.
  void write_back() const;

 private:
  Matrix vector_;
  Scratch scratch_;
  Matrix view_;
};

/// A column-major matrix of an accumulator type, for a routine that is not tiled. It is a packed
/// copy if the padding between columns makes has_32_bit_offsets() fail. Its leading dimension fits
/// an int if its sizes do.
class BlasMatrix {
 public:
  explicit BlasMatrix(const Matrix& matrix);

  [[nodiscard]] std::byte* data() const { return view_.data; }
  [[nodiscard]] int64_t ld() const { return view_.column_stride; }

  /// If this is a copy, stores it back to the matrix.
  void write_back() const;

 private:
  Matrix matrix_;
  Scratch scratch_;
  Matrix view_;
};

}  // namespace softwarp::hostmath
