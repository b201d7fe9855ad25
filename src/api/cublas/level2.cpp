// BLAS level 2: matrix-vector operations.
#include <algorithm>

#include "api/cublas/batched_gemm.h"
#include "api/cublas/routines.h"

namespace softwarp::api::cublas {
namespace {

/// The arguments of y = alpha a x + beta y that follow the matrix's.
struct Vectors {
  Data alpha;
  Data x;
  Size incx;
  Data beta;
  Data y;
  Size incy;
};

using Multiply = std::function<void(Number alpha, const Matrix& x, Number beta, const Matrix& y)>;

/// op(a) is rows x columns. As in BLAS, y is unchanged if the matrix is empty.
void multiply_vector(Call& call, Operand a, Size rows, Size columns, const Vectors& v,
                     Multiply multiply) {
  Operand x = level2_vector("x", v.x, columns, v.incx);
  const Operand y = level2_vector("y", v.y, rows, v.incy);
  if (rows == 0 || columns == 0) return;
  const Scalar alpha = call.scalar("alpha", v.alpha);
  const Scalar beta = call.scalar("beta", v.beta);
  call.read(a, alpha);
  call.read(x, alpha);
  call.write(y);
  call.submit([=, multiply = std::move(multiply)] { multiply(*alpha, x.matrix, *beta, y.matrix); });
}

void multiply_symmetric(Call& call, Symmetry symmetry, const TriangleOperand& a, const Vectors& v) {
  multiply_vector(call, a.stored, a.shape.order, a.shape.order, v,
                  [=](Number alpha, const Matrix& x, Number beta, const Matrix& y) {
                    hostmath::multiply_symmetric(symmetry, alpha, a.item(), x, beta, y);
                  });
}

void update_symmetric(Call& call, Symmetry symmetry, bool paired, Data alpha, Operand x, Operand y,
                      const TriangleOperand& a) {
  if (a.shape.order == 0) return;
  const Scalar alpha_value = call.scalar("alpha", alpha);
  call.read(x, alpha_value);
  if (paired) call.read(y, alpha_value);
  call.write(a.stored);
  call.submit(
      [=] { hostmath::update({symmetry, paired, *alpha_value, x.matrix, y.matrix, 1, a.item()}); });
}

void apply_triangular(Call& call, Triangular action, const TriangleOperand& a, Data x, Size incx) {
  const Operand values = level2_vector("x", x, a.shape.order, incx);
  if (a.shape.order == 0) return;
  call.read(a.stored);
  call.write(values);
  call.submit([=] { hostmath::apply_triangular(action, a.item(), values.matrix); });
}

}  // namespace

void gemv(Call& call, Op op_a, Size m, Size n, Data alpha, Data a, Size lda, Data x, Size incx,
          Data beta, Data y, Size incy, Size count) {
  gemv_strided(call, op_a, m, n, alpha, a, lda, 0, x, incx, 0, beta, y, incy, 0, count);
}

void gemv_strided(Call& call, Op op_a, Size m, Size n, Data alpha, Data a, Size lda, Size a_stride,
                  Data x, Size incx, Size x_stride, Data beta, Data y, Size incy, Size y_stride,
                  Size count) {
  call.set_batch(count);
  BatchedGemm gemm{.a = apply(op_a, matrix("A", a, m, n, lda)), .count = count};
  gemm.b = level2_vector("x", x, gemm.a.matrix.columns, incx);
  gemm.d = level2_vector("y", y, gemm.a.matrix.rows, incy);
  if (gemm.a.matrix.empty() || count == 0) return;
  gemm.a.stride = a_stride;
  gemm.b.stride = x_stride;
  gemm.d.stride = y_stride;
  gemm.c = gemm.d;
  gemm.alpha = call.scalar("alpha", alpha);
  gemm.beta = call.scalar("beta", beta);
  gemm.declare(call);
  call.submit(gemm);
}

void gbmv(Call& call, Op op_a, Size m, Size n, Size below, Size above, Data alpha, Data a, Size lda,
          Data x, Size incx, Data beta, Data y, Size incy) {
  check_size("kl", below);
  check_size("ku", above);
  check_fits_int("A", std::max({m, below, above}));
  const Operand stored = int_sized_matrix("A", a, below + above + 1, n, lda);
  const hostmath::Band band{stored.matrix, m, below, to_operation(op_a)};
  const bool plain = op_a == CUBLAS_OP_N;
  multiply_vector(
      call, stored, plain ? m : n, plain ? n : m, {alpha, x, incx, beta, y, incy},
      [band](Number alpha_value, const Matrix& in, Number beta_value, const Matrix& out) {
        multiply_band(alpha_value, band, in, beta_value, out);
      });
}

void ger(Call& call, Op op_y, Size m, Size n, Data alpha, Data x, Size incx, Data y, Size incy,
         Data a, Size lda) {
  const Operand changed = matrix("A", a, m, n, lda);
  BatchedGemm gemm{.a = level2_vector("x", x, m, incx),
                   .b = apply(op_y, level2_vector("y", y, n, incy)),
                   .c = changed,
                   .d = changed};
  if (gemm.empty()) return;
  gemm.alpha = call.scalar("alpha", alpha);
  gemm.declare(call);
  call.submit(gemm);
}

void symv(Call& call, Symmetry symmetry, Fill fill, Size n, Data alpha, Data a, Size lda, Data x,
          Size incx, Data beta, Data y, Size incy) {
  multiply_symmetric(call, symmetry, triangle("A", a, {fill, n, lda}),
                     {alpha, x, incx, beta, y, incy});
}

void sbmv(Call& call, Symmetry symmetry, Fill fill, Size n, Size k, Data alpha, Data a, Size lda,
          Data x, Size incx, Data beta, Data y, Size incy) {
  multiply_symmetric(call, symmetry, triangle("A", a, {fill, n, lda, k}),
                     {alpha, x, incx, beta, y, incy});
}

void spmv(Call& call, Symmetry symmetry, Fill fill, Size n, Data alpha, Data a, Data x, Size incx,
          Data beta, Data y, Size incy) {
  multiply_symmetric(call, symmetry, triangle("AP", a, {fill, n, {}}),
                     {alpha, x, incx, beta, y, incy});
}

void syr(Call& call, Symmetry symmetry, Fill fill, Size n, Data alpha, Data x, Size incx, Data a,
         std::optional<Size> lda) {
  const Operand values = level2_vector("x", x, n, incx);
  update_symmetric(call, symmetry, false, alpha, values, values, triangle("A", a, {fill, n, lda}));
}

void syr2(Call& call, Symmetry symmetry, Fill fill, Size n, Data alpha, Data x, Size incx, Data y,
          Size incy, Data a, std::optional<Size> lda) {
  update_symmetric(call, symmetry, true, alpha, level2_vector("x", x, n, incx),
                   level2_vector("y", y, n, incy), triangle("A", a, {fill, n, lda}));
}

void trmv(Call& call, Triangular action, Fill fill, Op op_a, Diagonal diagonal, Size n, Data a,
          Size lda, Data x, Size incx) {
  apply_triangular(call, action, triangle("A", a, {fill, n, lda, {}, op_a, diagonal}), x, incx);
}

void tbmv(Call& call, Triangular action, Fill fill, Op op_a, Diagonal diagonal, Size n, Size k,
          Data a, Size lda, Data x, Size incx) {
  apply_triangular(call, action, triangle("A", a, {fill, n, lda, k, op_a, diagonal}), x, incx);
}

void tpmv(Call& call, Triangular action, Fill fill, Op op_a, Diagonal diagonal, Size n, Data a,
          Data x, Size incx) {
  apply_triangular(call, action, triangle("AP", a, {fill, n, {}, {}, op_a, diagonal}), x, incx);
}

}  // namespace softwarp::api::cublas
