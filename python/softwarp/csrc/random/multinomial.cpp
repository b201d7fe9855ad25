// Sampling categories with replacement, by a search of the cumulative probabilities. A card sums
// those in the tensor's own type, so the order of its sums decides which category a sample falls
// in, above all for 16-bit floats.

#include <algorithm>
#include <bit>
#include <span>
#include <vector>

#include "random/operators.h"

namespace softwarp::bridge::rng {
namespace {

constexpr size_t kWarp = 32;

/// The order of PyTorch's block reduction. Each of up to 1,024 threads sums its columns. Then each
/// warp does a tree reduction, and one warp reduces their results.
template <class T>
T block_sum(std::span<const T> row) {
  std::array<T, kWarp * kWarp> sums{};
  for (size_t i = 0; i < row.size(); ++i) sums[i % sums.size()] += row[i];
  const auto reduce_warp = [&](size_t first, size_t stride) {
    for (size_t half = kWarp / 2; half > 0; half /= 2) {
      for (size_t i = 0; i < half; ++i)
        sums[first + i * stride] += sums[first + (i + half) * stride];
    }
  };
  for (size_t first = 0; first < std::min(sums.size(), row.size()); first += kWarp) {
    reduce_warp(first, 1);
  }
  reduce_warp(0, kWarp);
  return sums[0];
}

/// The order of PyTorch's scan for a tensor of several rows: a Sklansky prefix tree, on one chunk
/// of the row after another.
template <class T>
void scan_row(std::span<T> row, size_t rows) {
  const int log_aspect =
      static_cast<int>(std::bit_width(row.size() - 1) - std::bit_width(rows - 1));
  const size_t chunk = size_t{2} << std::clamp((9 + log_aspect) / 2, 4, 9);
  for (size_t first = 0; first < row.size(); first += chunk) {
    if (first > 0) row[first] += row[first - 1];
    for (size_t step = 1; step < chunk; step *= 2) {
      for (size_t i = step; i < std::min(chunk, row.size() - first); ++i) {
        if ((i & step) != 0) row[first + i] += row[first + (i & ~(step - 1)) - 1];
      }
    }
  }
}

/// The order of CUB's scan, which PyTorch uses for a single row. Each thread sums 60 bytes of
/// elements, each warp does a Kogge-Stone scan of those sums, and warps follow in order.
template <class T>
void scan_single_row(std::span<T> row) {
  constexpr size_t kRun = 60 / sizeof(T);
  T before_warp{};
  for (size_t first = 0; first < row.size(); first += kWarp * kRun) {
    const std::span<T> part = row.subspan(first, std::min(kWarp * kRun, row.size() - first));
    std::array<T, kWarp> sums{};
    for (size_t i = 0; i < part.size(); ++i) sums[i / kRun] += part[i];
    for (size_t step = 1; step < kWarp; step *= 2) {
      for (size_t lane = kWarp - 1; lane >= step; --lane) sums[lane] += sums[lane - step];
    }
    for (size_t i = 0; i < part.size(); ++i) {
      part[i] += i % kRun > 0 ? part[i - 1]
                 : i == 0     ? before_warp
                              : before_warp + sums[i / kRun - 1];
    }
    before_warp += sums.back();
  }
}

/// Rounding can leave the sums non-monotonic, so this must be the same binary search as PyTorch's.
template <class T>
int64_t find_category(std::span<const T> cumulative, std::span<const T> probabilities, T sample) {
  size_t low = 0;
  for (size_t high = cumulative.size(); low < high;) {
    const size_t middle = low + (high - low) / 2;
    if (cumulative[middle] < sample) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  size_t found = std::min(low, cumulative.size() - 1);
  while (found > 0 && probabilities[found] == 0) --found;
  return found;
}

// Along x, the grid has blocks of 128 samples. Along y it has the rows.
constexpr int64_t kSamplesPerBlock = 128;
constexpr int64_t kMaxGridRows = 65535;

template <class T>
void draw_categories(const Tensor& out, const Tensor& weights, Philox philox) {
  const int64_t rows = weights.size(0);
  const size_t categories = weights.size(1);
  const int64_t samples = out.numel() / rows;
  const Tensor probabilities = weights.clone(at::MemoryFormat::Contiguous);
  const Tensor cumulative = weights.new_empty(weights.sizes());
  const auto row_of = [&](const Tensor& tensor, int64_t row) {
    return std::span(static_cast<T*>(tensor.data_ptr()) + row * categories, categories);
  };
  in_parallel(rows, divide_up(4096, categories), [&](int64_t row) {
    const std::span<T> normalised = row_of(probabilities, row);
    const std::span<T> sums = row_of(cumulative, row);
    const T total = block_sum<T>(normalised);
    for (size_t i = 0; i < categories; ++i)
      sums[i] = normalised[i] = total > 0 ? normalised[i] / total : normalised[i];
    rows == 1 ? scan_single_row(sums) : scan_row(sums, rows);
  });
  TORCH_CHECK(!weights.lt(0).any().item<bool>(), "!(val < zero)");
  TORCH_CHECK(cumulative.select(1, -1).gt(0).all().item<bool>(), "cumdist[size - 1] > 0");
  const int64_t threads_per_row = divide_up(samples, kSamplesPerBlock) * kSamplesPerBlock;
  write_in_order(out, [&](std::byte* data) {
    in_parallel(rows * samples, 4096, [&](int64_t i) {
      const int64_t row = i / samples;
      const Philox row_philox{philox.seed, philox.offset + 4 * (row / kMaxGridRows)};
      const auto sample = static_cast<T>(
          Subsequence(row_philox, row % kMaxGridRows * threads_per_row + i % samples).uniform());
      reinterpret_cast<int64_t*>(data)[i] =
          find_category<T>(row_of(cumulative, row), row_of(probabilities, row), sample);
    });
  });
}

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param): the stub fixes the signature.
void multinomial_with_replacement(Tensor& result, const Tensor& weights, int64_t /*samples*/,
                                  OptionalGenerator generator) {
  const at::ScalarType type = weights.scalar_type();
  require_type(is_real(type), "multinomial_kernel_cuda", type);
  TORCH_CHECK(weights.numel() > 0, "invalid multinomial distribution (there is no category)");
  const Tensor rows = weights.dim() == 1 ? weights.unsqueeze(0) : weights;
  const Reservation reservation(generator, 4 * divide_up(rows.size(0), kMaxGridRows));
  launch("aten::multinomial", {result}, {rows}, [=](Tensors tensors) {
    with_real_type(type, [&]<class T>(T) {
      draw_categories<T>(tensors[0], tensors[1], reservation.philox());
    });
  });
}

}  // namespace softwarp::bridge::rng
