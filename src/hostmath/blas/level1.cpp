#include "hostmath/blas/level1.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <functional>
#include <numeric>
#include <vector>

#include "hostmath/base/parallel.h"
#include "hostmath/blas/operands.h"
#include "hostmath/openblas/openblas.h"

namespace softwarp::hostmath::vectors {
namespace {

using openblas::Routine;

// Vectors are cut into parts of this length whatever the number of threads, so that reductions are
// reproducible.
constexpr int64_t kPart = 1 << 14;

Matrix part_of(const Matrix& x, int64_t part) {
  return x.block(part * kPart, 0, std::min(kPart, x.rows - part * kPart), 1);
}

/// If `changed` has a stride of 0, all parts write the same element, and so run in order.
void for_each_part(const Matrix& changed, const std::function<void(int64_t)>& task) {
  const int threads = threads_for(8 * static_cast<double>(changed.rows));
  parallel_for(divide_up(changed.rows, kPart), task, changed.row_stride == 0 ? 1 : threads);
}

/// A contiguous vector as a real one, which is twice as long if it was complex.
Matrix as_reals(const BlasVector& x) {
  const Matrix& m = x.matrix();
  return {m.data, real_type(m.type), is_complex(m.type) ? 2 * m.rows : m.rows, 1};
}

/// Runs a real-valued reduction, such as ?nrm2, on each part.
std::vector<double> reduce_parts(const char* name, const Matrix& x) {
  std::vector<double> results(divide_up(x.rows, kPart));
  for_each_part(x, [&](int64_t part) {
    const BlasVector values(part_of(x, part));
    const Matrix reals = as_reals(values);
    const Routine routine(name, reals.type);
    results[part] = reals.type == Type::F32 ? routine.run<float>(reals.rows, reals.data, 1)
                                            : routine.run<double>(reals.rows, reals.data, 1);
  });
  return results;
}

void change_both(const Matrix& x, const Matrix& y,
                 const std::function<void(const BlasVector&, const BlasVector&)>& change) {
  for_each_part(x.row_stride == 0 ? x : y, [&](int64_t part) {
    const BlasVector first(part_of(x, part));
    const BlasVector second(part_of(y, part));
    change(first, second);
    first.write_back();
    second.write_back();
  });
}

/// Calls `function` on each pair of elements, as plain bytes.
template <size_t Size = 16>
void for_each_pair(const Matrix& x, const Matrix& y, auto function) {
  if constexpr (Size > 1) {
    if (size_of(x.type) != Size) return for_each_pair<Size / 2>(x, y, function);
  }
  using Element = std::array<unsigned char, Size>;
  auto* const first = x.column<Element>(0);
  auto* const second = y.column<Element>(0);
  const int64_t first_stride = x.row_stride;
  const int64_t second_stride = y.row_stride;
  for (int64_t i = 0, end = x.rows; i < end; ++i) {
    function(first[i * first_stride], second[i * second_stride]);
  }
}

}  // namespace

void copy(const Matrix& from, const Matrix& to) {
  for_each_part(to, [&](int64_t part) {
    const Matrix source = part_of(from, part);
    const Matrix target = part_of(to, part);
    if (from.row_stride == 1 && to.row_stride == 1) {
      std::memmove(target.data, source.data, source.rows * size_of(from.type));
    } else {
      for_each_pair(source, target, [](const auto& in, auto& out) { out = in; });
    }
  });
}

void swap_elements(const Matrix& x, const Matrix& y) {
  for_each_part(x.row_stride == 0 ? x : y, [&](int64_t part) {
    for_each_pair(part_of(x, part), part_of(y, part), [](auto& first, auto& second) {
      const auto kept = first;
      first = second;
      second = kept;
    });
  });
}

void scale(Number alpha, const Matrix& x) {
  for_each_part(x, [&](int64_t part) {
    const BlasVector values(part_of(x, part));
    const Matrix scaled = alpha.imag() == 0 ? as_reals(values) : values.matrix();
    Routine("?scal", scaled.type).run(scaled.rows, alpha, scaled.data, 1);
    values.write_back();
  });
}

void add(Number alpha, const Matrix& x, const Matrix& y) {
  if (alpha == 0.0) return;
  for_each_part(y, [&](int64_t part) {
    const BlasVector terms(part_of(x, part));
    const BlasVector sums(part_of(y, part));
    Routine("?axpy", sums.matrix().type)
        .run(sums.matrix().rows, alpha, terms.data(), 1, sums.data(), 1);
    sums.write_back();
  });
}

Number dot(const Matrix& x, const Matrix& y) {
  std::vector<Number> parts(divide_up(x.rows, kPart));
  for_each_part(x, [&](int64_t part) {
    Number sum;
    const Matrix cell{reinterpret_cast<std::byte*>(&sum), accumulator_type(x.type), 1, 1};
    const BlasVector first(part_of(x, part));
    const BlasVector second(part_of(y, part));
    openblas::multiply(1, first.matrix().transposed(), second.matrix(), 0, cell);
    parts[part] = read_scalar(cell.data, cell.type);
  });
  return std::accumulate(parts.begin(), parts.end(), Number());
}

double norm(const Matrix& x) {
  const auto parts = reduce_parts("?nrm2", x);
  return std::accumulate(parts.begin(), parts.end(), 0.0, [](double a, double b) {
    return std::isnan(a + b) ? a + b : std::hypot(a, b);
  });
}

double sum_of_magnitudes(const Matrix& x) {
  const auto parts = reduce_parts("?asum", x);
  return std::accumulate(parts.begin(), parts.end(), 0.0);
}

int64_t find(Extreme extreme, const Matrix& x) {
  if (x.empty()) return 0;
  const bool largest = extreme == Extreme::Largest;
  std::vector<int64_t> indices(divide_up(x.rows, kPart));
  for_each_part(x, [&](int64_t part) {
    const BlasVector values(part_of(x, part));
    const Matrix& m = values.matrix();
    const int index = Routine(largest ? "i?amax" : "i?amin", m.type).run<int>(m.rows, m.data, 1);
    indices[part] = part * kPart + std::clamp<int64_t>(index - 1, 0, m.rows - 1);
  });
  const auto rank = [&](int64_t index) {
    const Number value = read_scalar(x.at(index, 0), x.type);
    return (largest ? 1 : -1) * (std::abs(value.real()) + std::abs(value.imag()));
  };
  return 1 + *std::ranges::max_element(indices, {}, rank);
}

void rotate(const Matrix& x, const Matrix& y, double c, Number s) {
  change_both(x, y, [&](const BlasVector& first, const BlasVector& second) {
    const Matrix rotated = s.imag() == 0 ? as_reals(first) : first.matrix();
    Routine("?rot", rotated.type).run(rotated.rows, first.data(), 1, second.data(), 1, c, s);
  });
}

void rotate_modified(const Matrix& x, const Matrix& y, const Matrix& parameters) {
  const BlasVector rotation(parameters);
  change_both(x, y, [&](const BlasVector& first, const BlasVector& second) {
    Routine("?rotm", first.matrix().type)
        .run(first.matrix().rows, first.data(), 1, second.data(), 1, rotation.data());
  });
}

void make_rotation(const Matrix& a, const Matrix& b, const Matrix& c, const Matrix& s) {
  const std::array cells = {BlasVector(a), BlasVector(b), BlasVector(c), BlasVector(s)};
  Routine("?rotg", accumulator_type(a.type))
      .run(cells[0].data(), cells[1].data(), cells[2].data(), cells[3].data());
  for (const BlasVector& cell : cells) cell.write_back();
}

void make_modified_rotation(const Matrix& d1, const Matrix& d2, const Matrix& x1, const Matrix& y1,
                            const Matrix& parameters) {
  const std::array cells = {BlasVector(d1), BlasVector(d2), BlasVector(x1), BlasVector(parameters)};
  Routine("?rotmg", accumulator_type(d1.type))
      .run(cells[0].data(), cells[1].data(), cells[2].data(), read_scalar(y1.data, y1.type),
           cells[3].data());
  for (const BlasVector& cell : cells) cell.write_back();
}

}  // namespace softwarp::hostmath::vectors
