#include "hostmath/gemm.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <numbers>
#include <type_traits>
#include <utility>

#include "hostmath/openblas.h"
#include "hostmath/workers.h"

namespace softwarp::hostmath {
namespace {

// Converted operands go through tiles of at most this size: 8 MiB in all for fp16.
constexpr int64_t kScratchSide = 1024;
constexpr int64_t kScratchDepth = 512;
// Multiply-adds that repay waking a thread. A narrow product is bound by memory, and so costs about
// as much as one kNarrowest wide.
constexpr double kWorkPerThread = 2e6;
constexpr int64_t kNarrowest = 8;
// Tiles are cut at multiples of this, which suits vector kernels and cache lines.
constexpr int64_t kGranule = 16;

constexpr int64_t pieces(int64_t length, int64_t piece) { return (length + piece - 1) / piece; }

Type sum_type(Type factor) {
  switch (factor) {
    case Type::F16:
    case Type::BF16: return Type::F32;
    case Type::I8: return Type::F64;  // Exact while k is below 2^39.
    default: return factor;
  }
}

bool reads_in_place(const Gemm& gemm, const Matrix& factor) {
  return factor.type == sum_type(factor.type) && gemm.rounding == Rounding::None &&
         openblas::can_read(factor);
}

bool sums_in_place(const Gemm& gemm) {
  return gemm.d.type == sum_type(gemm.a.type) && openblas::can_write(gemm.d);
}

/// The same product with d's columns contiguous, if its rows were.
Gemm column_major(Gemm gemm) {
  if (openblas::can_write(gemm.d) || gemm.d.column_step != 1) return gemm;
  std::swap(gemm.a, gemm.b);
  for (Matrix* m : {&gemm.a, &gemm.b, &gemm.c, &gemm.d, &gemm.bias}) *m = m->transposed();
  return gemm;
}

/// Uninitialised room for one column-major tile.
template <class T>
class Scratch {
 public:
  /// Later calls must not ask for more than the first did.
  Matrix shaped(Type type, int64_t rows, int64_t columns) {
    // NOLINTNEXTLINE(*-avoid-c-arrays): a vector would zero it
    if (!bytes_) bytes_ = std::make_unique_for_overwrite<std::byte[]>(rows * columns * sizeof(T));
    return {bytes_.get(), type, rows, columns, 1, rows};
  }

 private:
  std::unique_ptr<std::byte[]> bytes_;  // NOLINT(*-avoid-c-arrays)
};

/// Computes a product that is small enough for its scratch, in type T.
template <class T>
class Tile {
 public:
  explicit Tile(const Gemm& gemm) : gemm_(gemm), type_(sum_type(gemm.a.type)) {}

  void compute() {
    const Matrix& d = gemm_.d;
    const bool in_place = sums_in_place(gemm_);
    const Matrix sum = in_place ? d : sum_.shaped(type_, d.rows, d.columns);
    if (gemm_.beta != 0.0 && gemm_.c != sum) widen(gemm_.c, column(sum, 0), sum.column_step);
    if (gemm_.alpha == 0.0 || gemm_.a.columns == 0) {
      scale(sum);
    } else {
      accumulate(sum);
    }
    if constexpr (std::is_floating_point_v<T>) {
      if (!gemm_.bias.empty()) add_bias(sum);
      if (gemm_.activation != Activation::None) activate(sum);
    }
    if (!in_place) narrow(column(sum, 0), sum.column_step, d);
  }

 private:
  static T* column(const Matrix& m, int64_t index) { return reinterpret_cast<T*>(m.at(0, index)); }

  static void transform(const Matrix& m, auto function) {
    for (int64_t j = 0; j < m.columns; ++j) {
      std::transform(column(m, j), column(m, j) + m.rows, column(m, j), function);
    }
  }

  void scale(const Matrix& sum) const {
    T beta;
    if constexpr (std::is_floating_point_v<T>) {
      beta = static_cast<T>(gemm_.beta.real());
    } else {
      beta = T(gemm_.beta);
    }
    if (beta != T(1)) transform(sum, [&](const T& x) { return beta == T(0) ? T(0) : beta * x; });
  }

  void accumulate(const Matrix& sum) {
    const int64_t k = gemm_.a.columns;
    const bool direct = reads_in_place(gemm_, gemm_.a) && reads_in_place(gemm_, gemm_.b);
    const int64_t thin = std::max<int64_t>(1, kScratchSide / std::max(sum.rows, sum.columns));
    const int64_t depth = direct ? k : kScratchDepth * thin;
    for (int64_t at = 0; at < k; at += depth) {
      const int64_t length = std::min(depth, k - at);
      const Matrix a = readable(gemm_.a.block(0, at, sum.rows, length), a_);
      const Matrix b = readable(gemm_.b.block(at, 0, length, sum.columns), b_);
      openblas::multiply(gemm_.alpha, a, b, at == 0 ? gemm_.beta : 1.0, sum);
    }
  }

  Matrix readable(const Matrix& factor, Scratch<T>& scratch) const {
    if (reads_in_place(gemm_, factor)) return factor;
    // The copy keeps the order that the factor has in memory.
    const bool by_rows = factor.rows == 1 || (factor.column_step == 1 && factor.columns > 1);
    const Matrix source = by_rows ? factor.transposed() : factor;
    const Matrix copy = scratch.shaped(type_, source.rows, source.columns);
    widen(source, column(copy, 0), copy.column_step);
    if (type_ == Type::F32 || type_ == Type::C32) {
      const int64_t floats = copy.rows * copy.columns * (is_complex(type_) ? 2 : 1);
      round_in_place(reinterpret_cast<float*>(copy.data), floats, gemm_.rounding);
    }
    return by_rows ? copy.transposed() : copy;
  }

  void add_bias(const Matrix& sum) const {
    Scratch<T> scratch;
    T* const bias = column(scratch.shaped(type_, sum.rows, 1), 0);
    for (int64_t j = 0; j < sum.columns; ++j) {
      if (j == 0 || gemm_.bias.column_step != 0) {
        widen(gemm_.bias.block(0, j, sum.rows, 1), bias, sum.rows);
      }
      std::transform(bias, bias + sum.rows, column(sum, j), column(sum, j), std::plus<T>());
    }
  }

  void activate(const Matrix& sum) const {
    if (gemm_.activation == Activation::Relu) {
      transform(sum, [](T x) { return x < 0 ? T(0) : x; });
    } else {
      constexpr T kRootTwoOverPi = std::numbers::sqrt2_v<T> * std::numbers::inv_sqrtpi_v<T>;
      transform(sum, [](T x) {
        return x / 2 * (1 + std::tanh(kRootTwoOverPi * (x + T(0.044715) * x * x * x)));
      });
    }
  }

  Gemm gemm_;
  Type type_;
  Scratch<T> a_;
  Scratch<T> b_;
  Scratch<T> sum_;
};

/// How each d is cut into tiles.
struct Tiling {
  int64_t height;
  int64_t width;
  int64_t down;
  int64_t across;
};

Tiling cut(const Gemm& gemm, int64_t wanted) {
  const int64_t m = gemm.d.rows;
  const int64_t n = gemm.d.columns;
  const bool direct =
      reads_in_place(gemm, gemm.a) && reads_in_place(gemm, gemm.b) && sums_in_place(gemm);
  int64_t down = direct ? 1 : pieces(m, kScratchSide);
  int64_t across = direct ? 1 : pieces(n, kScratchSide);
  // Square tiles read the least. A few tiles must also divide evenly among the threads.
  const auto uneven = [&] { return down * across < 4 * wanted && down * across % wanted != 0; };
  while (uneven() && std::max(m / down, n / across) >= 2 * kGranule) {
    ++(m / down > n / across ? down : across);
  }
  const int64_t height = pieces(pieces(m, down), kGranule) * kGranule;
  const int64_t width = pieces(pieces(n, across), kGranule) * kGranule;
  return {height, width, pieces(m, height), pieces(n, width)};
}

void compute_tile(Gemm gemm, const Tiling& tiling, int64_t index) {
  const int64_t row = index % tiling.down * tiling.height;
  const int64_t column = index / tiling.down * tiling.width;
  const int64_t height = std::min(tiling.height, gemm.d.rows - row);
  const int64_t width = std::min(tiling.width, gemm.d.columns - column);
  if (gemm.alpha != 0.0 && gemm.a.columns != 0) {
    gemm.a = gemm.a.block(row, 0, height, gemm.a.columns);
    gemm.b = gemm.b.block(0, column, gemm.b.rows, width);
  }
  if (gemm.beta != 0.0) gemm.c = gemm.c.block(row, column, height, width);
  if (!gemm.bias.empty()) gemm.bias = gemm.bias.block(row, column, height, width);
  gemm.d = gemm.d.block(row, column, height, width);
  switch (sum_type(gemm.a.type)) {
    case Type::F32: Tile<float>(gemm).compute(); break;
    case Type::F64: Tile<double>(gemm).compute(); break;
    case Type::C32: Tile<std::complex<float>>(gemm).compute(); break;
    default: Tile<std::complex<double>>(gemm).compute();
  }
}

}  // namespace

void multiply(int64_t count, const std::function<Gemm(int64_t)>& item) {
  if (count == 0) return;
  const Gemm first = column_major(item(0));
  if (first.d.empty()) return;

  const auto cost = [](int64_t size) { return static_cast<double>(std::max(size, kNarrowest)); };
  const double work = static_cast<double>(count) * cost(first.d.rows) * cost(first.d.columns) *
                      cost(first.a.columns);
  const auto threads =
      static_cast<int64_t>(std::clamp<double>(work / kWorkPerThread, 1, worker_count()));
  const Tiling tiling = cut(first, pieces(threads, count));
  const int64_t tiles = tiling.down * tiling.across;
  const auto task = [&](int64_t i) {
    compute_tile(column_major(item(i / tiles)), tiling, i % tiles);
  };
  if (threads > 1) {
    share_out(count * tiles, task);
  } else {
    for (int64_t i = 0; i < count * tiles; ++i) task(i);
  }
}

}  // namespace softwarp::hostmath
