#include "hostmath/lapack/factorizations.h"

#include <algorithm>
#include <vector>

#include "hostmath/base/elementwise.h"
#include "hostmath/base/scratch.h"
#include "hostmath/blas/gemm.h"
#include "hostmath/blas/operands.h"
#include "hostmath/openblas/openblas.h"
#include "support/error.h"

namespace softwarp::hostmath {
namespace {

using openblas::Routine;

// LAPACK's block size, given a large enough workspace.
constexpr int64_t kBlock = 32;

int first_zero(const Matrix& factor) {
  for (int64_t i = 0; i < factor.columns; ++i) {
    if (read_scalar(factor.at(i, i), factor.type) == 0.0) return static_cast<int>(i + 1);
  }
  return 0;
}

void solve(Side side, const Matrix& factors, Fill fill, Operation operation, const Matrix& b) {
  const Diagonal diagonal = fill == Fill::Lower ? Diagonal::Unit : Diagonal::Stored;
  const Triangle factor{factors, factors.rows, Storage::Full, fill, diagonal, operation};
  apply_triangular(Triangular::Solve, side, 1, factor, b);
}

/// LAPACK has no LU without pivoting. This one is recursive, so that level 3 does the work.
void factor_without_pivoting(const Matrix& a) {
  if (a.rows <= 1) return;
  const int64_t half = a.rows / 2;
  const int64_t rest = a.rows - half;
  const Matrix first = a.block(0, 0, half, half);
  const Matrix below = a.block(half, 0, rest, half);
  const Matrix beside = a.block(0, half, half, rest);
  const Matrix last = a.block(half, half, rest, rest);
  factor_without_pivoting(first);
  solve(Side::Right, first, Fill::Upper, Operation::None, below);
  solve(Side::Left, first, Fill::Lower, Operation::None, beside);
  multiply({.a = below, .b = beside, .c = last, .d = last, .alpha = -1, .beta = 1});
  factor_without_pivoting(last);
}

}  // namespace

int factor_lu(const Matrix& a, int* pivots) {
  if (pivots == nullptr) {
    factor_without_pivoting(a);
  } else if (!a.empty()) {
    int info = 0;
    const BlasMatrix factors(a);
    Routine("?getrf", a.type).run(a.rows, a.columns, factors.data(), factors.ld(), pivots, &info);
    factors.write_back();
  }
  return first_zero(a);
}

void solve_lu(Operation operation, const Matrix& lu, const int* pivots, const Matrix& b) {
  if (b.empty()) return;
  if (pivots == nullptr) {
    const bool plain = operation == Operation::None;
    solve(Side::Left, lu, plain ? Fill::Lower : Fill::Upper, operation, b);
    solve(Side::Left, lu, plain ? Fill::Upper : Fill::Lower, operation, b);
    return;
  }
  const std::vector<int> checked(pivots, pivots + lu.rows);
  for (const int pivot : checked) {
    if (pivot < 1 || pivot > lu.rows) {
      throw Error(Status::IllegalAddress,
                  "invalid pivot {} in an LU factorization; expected 1 to {}", pivot, lu.rows);
    }
  }
  const bool real_adjoint = operation == Operation::Adjoint && !is_complex(b.type);
  int info = 0;
  const BlasMatrix factors(lu);
  const BlasMatrix sides(b);
  Routine("?getrs", b.type)
      .run(real_adjoint ? 'T' : static_cast<char>(operation), lu.rows, b.columns, factors.data(),
           factors.ld(), checked.data(), sides.data(), sides.ld(), &info);
  sides.write_back();
}

int invert_lu(const Matrix& lu, const int* pivots, const Matrix& inverse) {
  if (const int zero = first_zero(lu)) return zero;
  scale(inverse, 0);
  for (int64_t i = 0; i < inverse.rows; ++i) write_scalar(inverse.at(i, i), inverse.type, 1);
  solve_lu(Operation::None, lu, pivots, inverse);
  return 0;
}

int invert(const Matrix& a, const Matrix& inverse) {
  Scratch scratch;
  const Matrix lu = scratch.matrix(a.type, a.rows, a.columns);
  widen(a, lu);
  std::vector<int> pivots(a.rows);
  factor_lu(lu, pivots.data());
  return invert_lu(lu, pivots.data(), inverse);
}

void factor_qr(const Matrix& a, const Matrix& tau) {
  if (a.empty()) return;
  Scratch scratch;
  const Matrix work = scratch.matrix(a.type, a.columns * std::min(kBlock, a.rows), 1);
  int info = 0;
  const BlasMatrix factors(a);
  Routine("?geqrf", a.type)
      .run(a.rows, a.columns, factors.data(), factors.ld(), tau.data, work.data,
           std::min<int64_t>(work.rows, INT32_MAX), &info);
  factors.write_back();
}

int solve_least_squares(const Matrix& a, const Matrix& b) {
  Scratch scales;
  const Matrix tau = scales.matrix(a.type, a.columns, 1);
  factor_qr(a, tau);
  const Matrix r = a.block(0, 0, a.columns, a.columns);
  if (const int zero = first_zero(r)) return zero;
  if (a.empty() || b.empty()) return 0;
  Scratch scratch;
  const Matrix work = scratch.matrix(a.type, (b.columns + 5 * kBlock) * kBlock, 1);
  const bool complex = is_complex(a.type);
  int info = 0;
  const BlasMatrix factors(a);
  const BlasMatrix sides(b);
  Routine(complex ? "?unmqr" : "?ormqr", a.type)
      .run('L', complex ? 'C' : 'T', b.rows, b.columns, a.columns, factors.data(), factors.ld(),
           tau.data, sides.data(), sides.ld(), work.data, std::min<int64_t>(work.rows, INT32_MAX),
           &info);
  sides.write_back();
  solve(Side::Left, r, Fill::Upper, Operation::None, b.block(0, 0, a.columns, b.columns));
  return 0;
}

}  // namespace softwarp::hostmath
