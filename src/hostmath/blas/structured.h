#pragma once

#include <cstdint>

#include "hostmath/base/convert.h"
#include "hostmath/base/matrix.h"

/// Levels 2 and 3 of BLAS for triangular, symmetric, Hermitian, banded and packed matrices. All
/// operands of a routine have one accumulator type. Matrices are column-major, with sizes that fit
/// an int. Operands whose alpha or beta is 0 are not read.
namespace softwarp::hostmath {

enum class Storage : uint8_t { Full, Banded, Packed };

/// How the triangle that is not stored follows from the one that is.
enum class Symmetry : uint8_t { Symmetric, Hermitian };

/// The values are BLAS's option characters.
enum class Side : char { Left = 'L', Right = 'R' };
enum class Fill : char { Lower = 'L', Upper = 'U' };
enum class Diagonal : char { Stored = 'N', Unit = 'U' };
enum class Operation : char { None = 'N', Transpose = 'T', Adjoint = 'C' };

/// One triangle of a square matrix.
struct Triangle {
  Matrix stored = {};  ///< Full: a square. Banded: a row for each diagonal. Packed: one column.
  int64_t order = 0;
  Storage storage = Storage::Full;
  Fill fill = Fill::Lower;
  Diagonal diagonal = Diagonal::Stored;   ///< For triangular matrices only.
  Operation operation = Operation::None;  ///< For triangular matrices only.
};

/// A general band matrix.
struct Band {
  Matrix stored = {};  ///< A row for each diagonal.
  int64_t rows = 0;
  int64_t below = 0;  ///< Diagonals under the main one.
  Operation operation = Operation::None;
};

enum class Triangular : uint8_t { Multiply, Solve };

/// y = alpha a x + beta y.
void multiply_band(Number alpha, const Band& a, const Matrix& x, Number beta, const Matrix& y);
void multiply_symmetric(Symmetry symmetry, Number alpha, const Triangle& a, const Matrix& x,
                        Number beta, const Matrix& y);

/// c = alpha a b + beta c, or with a on the right. On all cores.
void multiply_symmetric(Symmetry symmetry, Side side, Number alpha, const Triangle& a,
                        const Matrix& b, Number beta, const Matrix& c);

/// x = a x, or a^-1 x.
void apply_triangular(Triangular action, const Triangle& a, const Matrix& x);

/// b = alpha a b or alpha a^-1 b, or with a on the right. On all cores.
void apply_triangular(Triangular action, Side side, Number alpha, const Triangle& a,
                      const Matrix& b);

/// A rank-k update (syrk, herk, syr, her): c = alpha a b' + beta c, where ' is the transpose or, if
/// Hermitian, the conjugate transpose. `paired` makes it rank-2k (syr2k, her2k) by also adding
/// (alpha a b')'. a and b may have any strides, and a narrower type than c. With a packed c, a and
/// b have one column, beta is 1, and b equals a unless paired.
struct RankUpdate {
  Symmetry symmetry = Symmetry::Symmetric;
  bool paired = false;
  Number alpha = 1;
  Matrix a = {};
  Matrix b = {};
  Number beta = 1;
  Triangle c = {};
};

void update(const RankUpdate& change);

/// Converts between full and packed storage.
void copy(const Triangle& from, const Triangle& to);

}  // namespace softwarp::hostmath
