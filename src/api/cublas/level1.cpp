// BLAS level 1: operations on vectors.
#include <array>
#include <cstring>

#include "api/cublas/precision.h"
#include "api/cublas/routines.h"
#include "support/refusal.h"

namespace softwarp::api::cublas {
namespace {

namespace vectors = hostmath::vectors;

/// The Ex forms take vectors of one floating-point type, and compute in at least 32 bits.
void check_types(Type x, std::initializer_list<Type> alike, Execution execution) {
  bool valid = x >= Type::F16 && x != Type::CI8;
  for (const Type type : alike) valid = valid && type == x;
  if (valid && (!execution || real_type(to_type(*execution)) == real_type(accumulator_type(x))))
    return;
  throw CardLimit(Status::NotSupported,
                  "the vectors need one floating-point type, computed in at least 32 bits");
}

void check_type(const char* name, Type type, std::initializer_list<Type> allowed) {
  for (const Type each : allowed) {
    if (each == type) return;
  }
  throw CardLimit(Status::NotSupported, "{} is {}, but must be {}", name, name_of(type),
                  name_of(*allowed.begin()));
}

/// As in BLAS, a routine with one vector treats it as empty unless its increment is positive.
Operand single_vector(Data x, Size n, Size incx) { return vector("x", x, incx > 0 ? n : 0, incx); }

void reduce(Call& call, const Operand& x, Data result,
            std::function<double(const Matrix&)> function) {
  const Matrix scalar = call.scalars("the result", result, Use::Write);
  call.read(x);
  call.submit_result(scalar, [scalar, values = x.matrix, function = std::move(function)] {
    write_scalar(scalar.data, scalar.type, function(values));
  });
}

void reduce_to_real(Call& call, const Operand& x, Data result, Execution execution,
                    double (*function)(const Matrix&)) {
  check_types(x.matrix.type, {}, execution);
  check_type("the result", result.type, {real_type(x.matrix.type)});
  reduce(call, x, result, function);
}

struct Pair {
  Matrix x;
  Matrix y;
};

/// y is written, and so is x if `use` says so.
Pair declare_pair(Call& call, Size n, Data x, Size incx, Data y, Size incy, Use use) {
  check_type("y", y.type, {x.type});
  const Operand first = vector("x", x, n, incx);
  const Operand second = vector("y", y, n, incy);
  use == Use::Write ? call.write(first) : call.read(first);
  call.write(second);
  return {first.matrix, second.matrix};
}

/// With scalars on the host there is nothing to wait for, and the call does the work itself.
void compute_scalars(Call& call, const Call::Work& work) {
  call.scalars_on_device() ? call.submit(work) : work();
}

}  // namespace

void find_extreme(Call& call, Extreme extreme, Size n, Data x, Size incx, Data result) {
  check_types(x.type, {}, {});
  reduce(call, single_vector(x, n, incx), result, [extreme](const Matrix& values) {
    return static_cast<double>(vectors::find(extreme, values));
  });
}

void asum(Call& call, Size n, Data x, Size incx, Data result, Execution execution) {
  reduce_to_real(call, single_vector(x, n, incx), result, execution, vectors::sum_of_magnitudes);
}

void nrm2(Call& call, Size n, Data x, Size incx, Data result, Execution execution) {
  reduce_to_real(call, single_vector(x, n, incx), result, execution, vectors::norm);
}

void axpy(Call& call, Size n, Data alpha, Data x, Size incx, Data y, Size incy,
          Execution execution) {
  check_types(x.type, {y.type}, execution);
  check_type("alpha", alpha.type, {accumulator_type(x.type)});
  if (n <= 0) return;
  const Scalar factor = call.scalar("alpha", alpha);
  Operand terms = vector("x", x, n, incx);
  const Operand sums = vector("y", y, n, incy);
  call.read(terms, factor);
  call.write(sums);
  call.submit([=] { vectors::add(*factor, terms.matrix, sums.matrix); });
}

void copy(Call& call, Size n, Data x, Size incx, Data y, Size incy) {
  const Pair pair = declare_pair(call, n, x, incx, y, incy, Use::Read);
  if (n > 0) call.submit([pair] { vectors::copy(pair.x, pair.y); });
}

void swap(Call& call, Size n, Data x, Size incx, Data y, Size incy) {
  const Pair pair = declare_pair(call, n, x, incx, y, incy, Use::Write);
  if (n > 0) call.submit([pair] { vectors::swap_elements(pair.x, pair.y); });
}

void scal(Call& call, Size n, Data alpha, Data x, Size incx, Execution execution) {
  check_types(x.type, {}, execution);
  check_type("alpha", alpha.type, {accumulator_type(x.type), real_type(accumulator_type(x.type))});
  const Operand values = single_vector(x, n, incx);
  if (values.matrix.empty()) return;
  const Scalar factor = call.scalar("alpha", alpha);
  call.write(values);
  call.submit([=] { vectors::scale(*factor, values.matrix); });
}

void dot(Call& call, Op op_x, Size n, Data x, Size incx, Data y, Size incy, Data result,
         Execution execution) {
  check_types(x.type, {y.type, result.type}, execution);
  const Operand row = apply(op_x, vector("x", x, n, incx));
  const Operand column = vector("y", y, n, incy);
  const Matrix scalar = call.scalars("the result", result, Use::Write);
  call.read(row);
  call.read(column);
  call.submit_result(scalar, [=] {
    write_scalar(scalar.data, scalar.type, vectors::dot(row.matrix.transposed(), column.matrix));
  });
}

void rot(Call& call, Size n, Data x, Size incx, Data y, Size incy, Data c, Data s) {
  if (n <= 0) return;
  const Scalar cosine = call.scalar("c", c);
  const Scalar sine = call.scalar("s", s);
  const Pair pair = declare_pair(call, n, x, incx, y, incy, Use::Write);
  call.submit([=] { vectors::rotate(pair.x, pair.y, (*cosine).real(), *sine); });
}

void rot_ex(Call& call, Size n, Data x, Size incx, Data y, Size incy, const void* c, Data s,
            Execution execution) {
  check_types(x.type, {y.type}, execution);
  check_type("c and s", s.type, {x.type, real_type(x.type)});
  rot(call, n, x, incx, y, incy, {c, real_type(s.type)}, s);
}

void rotg(Call& call, Data a, Data b, Data c, Data s) {
  const std::array scalars = {call.scalars("a", a, Use::Write), call.scalars("b", b, Use::Write),
                              call.scalars("c", c, Use::Write), call.scalars("s", s, Use::Write)};
  compute_scalars(call,
                  [=] { vectors::make_rotation(scalars[0], scalars[1], scalars[2], scalars[3]); });
}

void rotg_ex(Call& call, void* a, Data b, void* c, Data s, Execution execution) {
  check_types(b.type, {s.type}, execution);
  rotg(call, {a, b.type}, b, {c, real_type(s.type)}, s);
}

void rotm(Call& call, Size n, Data x, Size incx, Data y, Size incy, Data parameters,
          Execution execution) {
  constexpr int64_t kParameters = 5;
  check_types(real_type(x.type), {x.type, parameters.type}, execution);
  if (n <= 0) return;
  const Matrix rotation = call.scalars("param", parameters, Use::Read, kParameters);
  const Pair pair = declare_pair(call, n, x, incx, y, incy, Use::Write);
  if (call.scalars_on_device()) {
    return call.submit([=] { vectors::rotate_modified(pair.x, pair.y, rotation); });
  }
  std::array<double, kParameters> saved{};
  std::memcpy(saved.data(), rotation.data, kParameters * size_of(rotation.type));
  call.submit([=] {
    const Data copied(saved.data(), rotation.type);
    vectors::rotate_modified(pair.x, pair.y, vector("param", copied, kParameters).matrix);
  });
}

void rotmg(Call& call, Data d1, Data d2, Data x1, Data y1, Data parameters, Execution execution) {
  check_types(real_type(d1.type), {d1.type, d2.type, x1.type, y1.type, parameters.type}, execution);
  const std::array scalars = {call.scalars("d1", d1, Use::Write),
                              call.scalars("d2", d2, Use::Write),
                              call.scalars("x1", x1, Use::Write), call.scalars("y1", y1, Use::Read),
                              call.scalars("param", parameters, Use::Write, 5)};
  compute_scalars(call, [=] {
    vectors::make_modified_rotation(scalars[0], scalars[1], scalars[2], scalars[3], scalars[4]);
  });
}

}  // namespace softwarp::api::cublas
