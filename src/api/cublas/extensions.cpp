// cuBLAS's element-wise "BLAS-like extensions".

#include "api/cublas/routines.h"
#include "hostmath/base/elementwise.h"

namespace softwarp::api::cublas {
namespace {

void check_in_place(const Operand& input, const Operand& output) {
  if (input.matrix.data == output.matrix.data && input.matrix != output.matrix) {
    throw Error(Status::InvalidValue,
                "C and {0} are the same matrix, so {0} must have C's leading dimension and not be "
                "transposed",
                input.name);
  }
}

void copy_triangle(Call& call, const TriangleOperand& from, const TriangleOperand& to) {
  if (from.shape.order == 0) return;
  call.read(from.stored);
  call.write(to.stored);
  call.submit([=] { hostmath::copy(from.item(), to.item()); });
}

}  // namespace

void geam(Call& call, Op op_a, Op op_b, Size m, Size n, Data alpha, Data a, Size lda, Data beta,
          Data b, Size ldb, Data c, Size ldc) {
  Operand first = matrix("A", a, op_a, m, n, lda);
  Operand second = matrix("B", b, op_b, m, n, ldb);
  const Operand sum = matrix("C", c, m, n, ldc);
  if (sum.matrix.empty()) return;
  const Scalar of_first = call.scalar("alpha", alpha);
  const Scalar of_second = call.scalar("beta", beta);
  call.write(sum);
  call.read(first, of_first);
  call.read(second, of_second);
  check_in_place(first, sum);
  check_in_place(second, sum);
  call.submit([=] {
    hostmath::add(c.type, *of_first, first.matrix, *of_second, second.matrix, sum.matrix);
  });
}

void dgmm(Call& call, Side side, Size m, Size n, Data a, Size lda, Data x, Size incx, Data c,
          Size ldc) {
  const bool left = to_side(side) == hostmath::Side::Left;
  const Operand input = matrix("A", a, m, n, lda);
  const Operand diagonal = vector("x", x, left ? m : n, incx);
  const Operand output = matrix("C", c, m, n, ldc);
  if (output.matrix.empty()) return;
  call.read(input);
  call.read(diagonal);
  call.write(output);
  check_in_place(input, output);
  Matrix repeated = diagonal.matrix;
  repeated.columns = left ? n : m;
  call.submit([=] {
    multiply_elements(input.matrix, left ? repeated : repeated.transposed(), output.matrix);
  });
}

void tpttr(Call& call, Fill fill, Size n, Data packed, Data a, Size lda) {
  copy_triangle(call, triangle("AP", packed, {fill, n, {}}), triangle("A", a, {fill, n, lda}));
}

void trttp(Call& call, Fill fill, Size n, Data a, Size lda, Data packed) {
  copy_triangle(call, triangle("A", a, {fill, n, lda}), triangle("AP", packed, {fill, n, {}}));
}

}  // namespace softwarp::api::cublas
