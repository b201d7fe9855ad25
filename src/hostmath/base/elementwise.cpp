#include "hostmath/base/elementwise.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>

#include "hostmath/base/parallel.h"
#include "hostmath/base/scratch.h"

namespace softwarp::hostmath {
namespace {

template <class T>
void transform(const Matrix& m, auto function) {
  for (int64_t j = 0; j < m.columns; ++j) {
    T* const values = m.column<T>(j);
    std::transform(values, values + m.rows, values, function);
  }
}

/// m = function(m, other). If `other` broadcasts one column, it is converted only once.
template <class T>
void combine(const Matrix& m, const Matrix& other, auto function) {
  const bool readable = other.type == m.type && other.row_stride == 1 && !other.conjugated;
  Scratch scratch;
  const Matrix copy = readable ? Matrix{} : scratch.matrix(m.type, m.rows, 1);
  for (int64_t j = 0; j < m.columns; ++j) {
    if (!readable && (j == 0 || other.column_stride != 0))
      widen(other.block(0, j, m.rows, 1), copy);
    T* const values = m.column<T>(j);
    const T* const others = readable ? other.column<T>(j) : copy.column<T>(0);
    std::transform(values, values + m.rows, others, values, function);
  }
}

void with_real_type(Type type, auto function) {
  type == Type::F32 ? function(0.0F) : function(0.0);
}

// GELU's (1 + tanh(u)) / 2 is the logistic function of 2u, which needs only an exponential.
template <class T>
struct Gelu {
  static constexpr T kLinear = 2 * std::numbers::sqrt2_v<T> * std::numbers::inv_sqrtpi_v<T>;
  static constexpr T kCubic = kLinear * T(0.044715);

  static T gate(T x) { return 1 / (1 + std::exp(-x * (kLinear + kCubic * x * x))); }

  static T derivative(T x) {
    const T open = gate(x);
    const T spread = open * (1 - open);
    return spread == 0 ? open : open + x * spread * (kLinear + 3 * kCubic * x * x);
  }
};

using BlockOf = std::function<Matrix(const Matrix&)>;

/// Computes d in cache-sized blocks. `fill` receives a buffer for the block, and a function that
/// returns the corresponding block of any matrix of d's shape.
void by_blocks(Type type, const Matrix& d, bool transposed,
               const std::function<void(const Matrix&, const BlockOf&)>& fill) {
  // With a transposed operand, a block must fit the L1 cache.
  constexpr int64_t kElements = 4096;
  const int64_t tallest = transposed ? std::max<int64_t>(64, kElements / d.columns) : kElements;
  const int64_t height = std::min(d.rows, tallest);
  const int64_t width = kElements / height;
  const int64_t down = divide_up(d.rows, height);
  const auto task = [&](int64_t index) {
    const int64_t row = index % down * height;
    const int64_t column = index / down * width;
    const BlockOf block_of = [&](const Matrix& m) {
      return m.block(row, column, std::min(height, d.rows - row),
                     std::min(width, d.columns - column));
    };
    const Matrix target = block_of(d);
    Scratch scratch;
    const Matrix block = scratch.matrix(type, target.rows, target.columns);
    fill(block, block_of);
    narrow(block, target);
  };
  const double elements = static_cast<double>(d.rows) * static_cast<double>(d.columns);
  parallel_for(down * divide_up(d.columns, width), task, threads_for(16 * elements));
}

}  // namespace

void scale(const Matrix& m, Number factor) {
  if (factor == 1.0) return;
  with_accumulator_type(m.type, [&]<class T>(T zero) {
    if (factor == 0.0) return transform<T>(m, [=](const T&) { return zero; });
    if (factor.imag() != 0) return transform<T>(m, [by = as<T>(factor)](T x) { return by * x; });
    using Real = decltype(std::abs(zero));
    transform<T>(m, [by = as<Real>(factor)](T x) { return by * x; });
  });
}

void blend(const Matrix& m, Number beta, Number alpha, const Matrix& other) {
  scale(m, beta);
  with_accumulator_type(m.type, [&]<class T>(T) {
    if (alpha == 1.0) return combine<T>(m, other, std::plus<T>());
    combine<T>(m, other, [by = as<T>(alpha)](T x, T y) { return x + by * y; });
  });
}

void add_to(const Matrix& m, const Matrix& other) { blend(m, 1, 1, other); }

void multiply_by(const Matrix& m, const Matrix& other) {
  with_accumulator_type(m.type, [&]<class T>(T) { combine<T>(m, other, std::multiplies<T>()); });
}

void activate(const Matrix& m, Activation activation) {
  with_real_type(m.type, [&]<class T>(T) {
    if (activation == Activation::Relu) transform<T>(m, [](T x) { return x < 0 ? T(0) : x; });
    if (activation == Activation::Gelu) transform<T>(m, [](T x) { return x * Gelu<T>::gate(x); });
  });
}

void apply_gelu_backward(const Matrix& m, const Matrix& input) {
  with_real_type(m.type, [&]<class T>(T) {
    combine<T>(m, input, [](T gradient, T x) { return gradient * Gelu<T>::derivative(x); });
  });
}

void add(Type type, Number alpha, const Matrix& a, Number beta, const Matrix& b, const Matrix& d) {
  if (d.empty()) return;
  if (alpha == 0.0 && beta != 0.0) return add(type, beta, b, alpha, a, d);
  const bool transposed = a.row_stride != 1 || b.row_stride != 1 || d.row_stride != 1;
  by_blocks(type, d, transposed, [&](const Matrix& block, const BlockOf& block_of) {
    if (alpha != 0.0) widen(block_of(a), block);
    beta == 0.0 ? scale(block, alpha) : blend(block, alpha, beta, block_of(b));
  });
}

void multiply_elements(const Matrix& a, const Matrix& b, const Matrix& d) {
  if (d.empty()) return;
  by_blocks(accumulator_type(d.type), d, false, [&](const Matrix& block, const BlockOf& block_of) {
    widen(block_of(a), block);
    multiply_by(block, block_of(b));
  });
}

}  // namespace softwarp::hostmath
