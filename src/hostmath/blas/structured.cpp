#include "hostmath/blas/structured.h"

#include <algorithm>
#include <cstring>
#include <functional>

#include "hostmath/base/elementwise.h"
#include "hostmath/base/parallel.h"
#include "hostmath/base/scratch.h"
#include "hostmath/blas/gemm.h"
#include "hostmath/blas/operands.h"
#include "hostmath/openblas/openblas.h"

namespace softwarp::hostmath {
namespace {

using openblas::Routine;

constexpr char letter(auto option) { return static_cast<char>(option); }

/// Scales y by beta, and calls `add` to do y += alpha a x on contiguous copies of both vectors.
void update_vector(Number alpha, const Matrix& x, Number beta, const Matrix& y,
                   const std::function<void(const void* x, void* y)>& add) {
  const BlasVector sums(y);
  scale(sums.matrix(), beta);
  if (alpha != 0.0) add(BlasVector(x).data(), sums.data());
  sums.write_back();
}

using Strip = std::function<Matrix(const Matrix&)>;

/// Runs `task` in parallel on strips of b. With the square matrix on the left, b's columns are
/// independent; on the right, its rows are. Unless `offsets_fit`, strips may have to be copied, and
/// so are kept small.
void for_each_strip(Side side, const Matrix& b, bool offsets_fit,
                    const std::function<void(const Strip&)>& task) {
  constexpr int64_t kMaxCopyWidth = 1024;
  const bool left = side == Side::Left;
  const auto order = static_cast<double>(left ? b.rows : b.columns);
  const int64_t length = left ? b.columns : b.rows;
  const int threads = threads_for(order * order * static_cast<double>(length) / 2);
  const int64_t share = divide_up(divide_up(length, threads), 16) * 16;
  const int64_t width = offsets_fit ? share : std::min(share, kMaxCopyWidth);
  parallel_for(divide_up(length, width), [&](int64_t index) {
    const int64_t at = index * width;
    const int64_t size = std::min(width, length - at);
    task([&](const Matrix& m) {
      return left ? m.block(0, at, m.rows, size) : m.block(at, 0, size, m.columns);
    });
  });
}

/// The stored part of a column.
Matrix column_of(const Triangle& a, int64_t j) {
  const bool lower = a.fill == Fill::Lower;
  const int64_t length = lower ? a.order - j : j + 1;
  if (a.storage == Storage::Full) return a.stored.block(lower ? j : 0, j, length, 1);
  return a.stored.block(lower ? j * a.order - j * (j - 1) / 2 : j * (j + 1) / 2, 0, length, 1);
}

void update_packed(const RankUpdate& u) {
  const Triangle& c = u.c;
  const bool hermitian = u.symmetry == Symmetry::Hermitian;
  const BlasVector x(u.a);
  if (u.paired) {
    const BlasVector y(u.b);
    Routine(hermitian ? "?hpr2" : "?spr2", c.stored.type)
        .run(letter(c.fill), c.order, u.alpha, x.data(), 1, y.data(), 1, c.stored.data);
  } else {
    Routine(hermitian ? "?hpr" : "?spr", c.stored.type)
        .run(letter(c.fill), c.order, u.alpha, x.data(), 1, c.stored.data);
  }
}

/// Updates `target`, which stands for the block of c at (row, column).
void update_block(const RankUpdate& u, int64_t row, int64_t column, Number beta,
                  const Matrix& target) {
  const bool hermitian = u.symmetry == Symmetry::Hermitian;
  const auto add = [&](Number alpha, const Matrix& left, const Matrix& right, Number kept) {
    Gemm gemm{.a = left, .b = right, .c = target, .d = target, .alpha = alpha, .beta = kept};
    if (alpha != 0.0) {
      gemm.a = left.block(row, 0, target.rows, left.columns);
      gemm.b = right.block(column, 0, target.columns, right.columns);
    }
    gemm.b = hermitian ? gemm.b.adjoint() : gemm.b.transposed();
    multiply(gemm);
  };
  add(u.alpha, u.a, u.b, beta);
  if (u.paired) add(hermitian ? std::conj(u.alpha) : u.alpha, u.b, u.a, 1);
}

/// Splits the triangle recursively until it is small. The off-diagonal blocks are plain GEMMs.
void update_triangle(const RankUpdate& u, int64_t at, int64_t order) {
  constexpr int64_t kSmall = 64;
  const Matrix c = u.c.stored.block(at, at, order, order);
  if (order > kSmall) {
    const int64_t half = divide_up(order / 2, 16) * 16;
    if (u.c.fill == Fill::Lower) {
      update_block(u, at + half, at, u.beta, c.block(half, 0, order - half, half));
    } else {
      update_block(u, at, at + half, u.beta, c.block(0, half, half, order - half));
    }
    update_triangle(u, at, half);
    update_triangle(u, at + half, order - half);
    return;
  }
  Scratch scratch;
  const Triangle square{scratch.matrix(c.type, order, order), order, Storage::Full, u.c.fill};
  update_block(u, at, at, 0, square.stored);
  for (int64_t j = 0; j < order; ++j) {
    blend(column_of({c, order, Storage::Full, u.c.fill}, j), u.beta, 1, column_of(square, j));
    if (u.symmetry == Symmetry::Hermitian) {
      write_scalar(c.at(j, j), c.type, read_scalar(c.at(j, j), c.type).real());
    }
  }
}

}  // namespace

void multiply_band(Number alpha, const Band& a, const Matrix& x, Number beta, const Matrix& y) {
  const Matrix& m = a.stored;
  update_vector(alpha, x, beta, y, [&](const void* in, void* out) {
    const BlasMatrix band(m);
    Routine("?gbmv", m.type)
        .run(letter(a.operation), a.rows, m.columns, a.below, m.rows - a.below - 1, alpha,
             band.data(), band.ld(), in, 1, 1.0, out, 1);
  });
}

void multiply_symmetric(Symmetry symmetry, Number alpha, const Triangle& a, const Matrix& x,
                        Number beta, const Matrix& y) {
  const Matrix& m = a.stored;
  const bool hermitian = symmetry == Symmetry::Hermitian;
  update_vector(alpha, x, beta, y, [&](const void* in, void* out) {
    const char fill = letter(a.fill);
    const BlasMatrix stored(m);
    if (a.storage == Storage::Full) {
      Routine(hermitian ? "?hemv" : "?symv", m.type)
          .run(fill, a.order, alpha, stored.data(), stored.ld(), in, 1, 1.0, out, 1);
    } else if (a.storage == Storage::Banded) {
      Routine(hermitian ? "?hbmv" : "?sbmv", m.type)
          .run(fill, a.order, m.rows - 1, alpha, stored.data(), stored.ld(), in, 1, 1.0, out, 1);
    } else {
      Routine(hermitian ? "?hpmv" : "?spmv", m.type)
          .run(fill, a.order, alpha, m.data, in, 1, 1.0, out, 1);
    }
  });
}

void multiply_symmetric(Symmetry symmetry, Side side, Number alpha, const Triangle& a,
                        const Matrix& b, Number beta, const Matrix& c) {
  if (alpha == 0.0) return scale(c, beta);
  const BlasMatrix square(a.stored);
  for_each_strip(side, c, has_32_bit_offsets(b) && has_32_bit_offsets(c), [&](const Strip& strip) {
    const Matrix part = strip(c);
    const BlasMatrix factor(strip(b));
    const BlasMatrix sums(part);
    Routine(symmetry == Symmetry::Hermitian ? "?hemm" : "?symm", c.type)
        .run(letter(side), letter(a.fill), part.rows, part.columns, alpha, square.data(),
             square.ld(), factor.data(), factor.ld(), beta, sums.data(), sums.ld());
    sums.write_back();
  });
}

void apply_triangular(Triangular action, const Triangle& a, const Matrix& x) {
  const BlasMatrix m(a.stored);
  const bool solve = action == Triangular::Solve;
  const BlasVector values(x);
  const auto run = [&](const char* name, auto... stored) {
    Routine(name, a.stored.type)
        .run(letter(a.fill), letter(a.operation), letter(a.diagonal), a.order, stored...,
             values.data(), 1);
  };
  switch (a.storage) {
    case Storage::Full: run(solve ? "?trsv" : "?trmv", m.data(), m.ld()); break;
    case Storage::Banded:
      run(solve ? "?tbsv" : "?tbmv", a.stored.rows - 1, m.data(), m.ld());
      break;
    case Storage::Packed: run(solve ? "?tpsv" : "?tpmv", m.data()); break;
  }
  values.write_back();
}

void apply_triangular(Triangular action, Side side, Number alpha, const Triangle& a,
                      const Matrix& b) {
  if (alpha == 0.0 || b.empty()) return scale(b, 0);
  const BlasMatrix square(a.stored);
  for_each_strip(side, b, has_32_bit_offsets(b), [&](const Strip& strip) {
    const Matrix part = strip(b);
    const BlasMatrix values(part);
    Routine(action == Triangular::Solve ? "?trsm" : "?trmm", b.type)
        .run(letter(side), letter(a.fill), letter(a.operation), letter(a.diagonal), part.rows,
             part.columns, alpha, square.data(), square.ld(), values.data(), values.ld());
    values.write_back();
  });
}

void update(const RankUpdate& change) {
  if ((change.alpha == 0.0 || change.a.empty()) && change.beta == 1.0) return;
  if (change.c.storage == Storage::Packed) return update_packed(change);
  update_triangle(change, 0, change.c.order);
}

void copy(const Triangle& from, const Triangle& to) {
  for (int64_t j = 0; j < from.order; ++j) {
    const Matrix source = column_of(from, j);
    std::memmove(column_of(to, j).data, source.data, source.rows * size_of(source.type));
  }
}

}  // namespace softwarp::hostmath
