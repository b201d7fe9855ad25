// Cuts a convolution into tiles that fit a core's cache, and distributes them over the workers.
// Type and layout conversions are done on a tile while it is in cache, so they cost no extra pass
// over memory.

#include "hostmath/dnn/convolution/convolution.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "hostmath/base/parallel.h"
#include "hostmath/base/scratch.h"
#include "hostmath/dnn/convolution/convolver.h"

namespace softwarp::hostmath::dnn {
namespace {

constexpr int64_t kTileElements = 1 << 19;
constexpr int64_t kSliceElements = 1 << 17;
constexpr int64_t kChannelBlock = 16;  // The channel block of oneDNN's kernels.

/// GEMM needs no reorders, but unless channels are last it reads the filter again for each image.
bool is_faster_as_gemm(Convolution c, const Tensor& output) {
  c.result() = output;
  return is_1x1_gemm(c) && (c.x.size[0] == 1 || c.x.count(2) >= 128 || c.x.stride[1] == 1);
}

/// A strided 1x1 convolution is a GEMM on the subsampled input, which each tile gathers. Returns
/// whether `c`, rewritten if necessary, is to run as a GEMM.
bool convert_to_gemm(Convolution& c, const Tensor& output) {
  if (is_faster_as_gemm(c, output)) return true;
  if (c.pass == Pass::BackwardData || c.w.count(2) != 1) return false;
  Convolution dense = c;
  for (int d = 2; d < c.x.rank; ++d) {
    dense.x.size[d] = c.y.size[d];
    dense.x.stride[d] *= std::exchange(dense.window.stride[d - 2], 1);
  }
  Convolution gathered = dense;
  gathered.x = dense.x.packed_like(dense.x, nullptr, Type::F32);
  if (!is_faster_as_gemm(gathered, output)) return false;
  c = dense;
  return true;
}

/// As hostmath::has_32_bit_offsets() for a matrix.
bool has_32_bit_offsets(const Tensor& t) {
  int64_t last = 0;
  for (int d = 0; d < t.rank; ++d) last += (t.size[d] - 1) * t.stride[d];
  return last < INT32_MAX / size_of(t.type);
}

struct Job {
  Convolution convolution;
  Target target;
  Type precision;
  bool as_gemm;

  [[nodiscard]] std::unique_ptr<Convolver> make_convolver() const {
    if (precision == Type::F64) return make_im2col_convolver();
    return as_gemm ? make_gemm_1x1_convolver() : make_onednn_convolver();
  }

  [[nodiscard]] bool can_use(const Tensor& tensor) const {
    return precision == Type::F32 && tensor.type == Type::F32 && has_32_bit_offsets(tensor) &&
           (as_gemm ? is_matrix(tensor) : tensor.is_non_overlapping());
  }

  /// Points `tensor` at uninitialised scratch memory, in a type and layout that the convolver
  /// accepts.
  [[nodiscard]] Scratch move_to_scratch(Tensor& tensor) const {
    Scratch buffer(tensor.count() * size_of(precision));
    tensor = precision == Type::F64 ? tensor.row_major(buffer.get(), precision)
                                    : tensor.packed_like(tensor, buffer.get(), precision);
    return buffer;
  }

  /// Like move_to_scratch(), but copies the values. Does nothing if the convolver accepts `tensor`
  /// as it is.
  [[nodiscard]] Scratch stage(Tensor& tensor) const {
    const bool rounds = precision == Type::F32 && convolution.rounding != Rounding::None;
    if (!rounds && can_use(tensor)) return {};
    const Tensor original = tensor;
    Scratch buffer = move_to_scratch(tensor);
    rounds ? copy_rounded(original, tensor, convolution.rounding)
           : apply(original, {tensor}, false);
    return buffer;
  }
};

/// Some whole images, or a band of one image: a range of its first spatial dimension.
struct Tile {
  Convolution convolution;
  int64_t first_image;
  int64_t first_row;  // This and the next two count the result's rows.
  int64_t end_row;
  int64_t skipped_rows;  // Halo rows before `first_row`: computed, but incomplete.
};

class Tiling {
 public:
  Tiling(const Convolution& whole, int threads) : whole_(whole) {
    const int64_t batch = whole.x.size[0];
    const int64_t rows = whole.y.size[2];
    const int64_t elements = whole.x.count() + whole.y.count();
    // Each tile reads the whole filter, so a tile should be larger than the filter.
    const int64_t largest = std::max(kTileElements, 2 * whole.w.count());
    const int64_t tiles = divide_up(divide_up(elements, largest), threads) * threads;
    images_ = divide_up(batch, tiles);
    // With more padding than this, a band might hold only padding.
    const bool divisible = std::max(whole.window.before[0], whole.window.after[0]) < extent();
    const int64_t bands = divisible ? std::max<int64_t>((tiles + batch / 2) / batch, 1) : 1;
    rows_ = std::max(divide_up(rows, bands), 2 * overlap());
    bands_ = divide_up(rows, rows_);
  }

  [[nodiscard]] int64_t count() const { return divide_up(whole_.x.size[0], images_) * bands_; }

  [[nodiscard]] Tile at(int64_t number) const {
    const int64_t first = number / bands_ * images_;
    const int64_t end = std::min(first + images_, whole_.x.size[0]);
    Tile tile{whole_, first, 0, whole_.result().size[2], 0};
    tile.convolution.x = whole_.x.slice(0, first, end);
    tile.convolution.y = whole_.y.slice(0, first, end);
    if (bands_ > 1) narrow_to_band(tile, number % bands_);
    return tile;
  }

 private:
  [[nodiscard]] int64_t extent() const { return whole_.window.extent(0, whole_.w.size[2]); }

  /// How many earlier rows of y reach into a band's rows of dx.
  [[nodiscard]] int64_t overlap() const {
    return whole_.pass == Pass::BackwardData ? (extent() - 1) / whole_.window.stride[0] : 0;
  }

  void narrow_to_band(Tile& tile, int64_t band) const {
    const int64_t height = whole_.x.size[2];
    const auto start_of = [&](int64_t row) {
      return row * whole_.window.stride[0] - whole_.window.before[0];
    };
    const auto inside = [&](int64_t row) { return std::clamp<int64_t>(row, 0, height); };
    const int64_t first = band * rows_;
    const int64_t end = std::min(first + rows_, whole_.y.size[2]);
    const int64_t first_needed = std::max<int64_t>(first - overlap(), 0);
    const int64_t top = start_of(first_needed);
    const int64_t bottom = start_of(end - 1) + extent();
    int64_t last = inside(bottom);
    tile.first_row = first;
    tile.end_row = end;
    if (whole_.pass == Pass::BackwardData) {
      tile.first_row = inside(start_of(first));
      tile.end_row = band + 1 == bands_ ? height : inside(start_of(end));
      tile.skipped_rows = tile.first_row - inside(top);
      last = std::max(last, tile.end_row);
    }
    Convolution& part = tile.convolution;
    part.x = part.x.slice(2, inside(top), last);
    part.y = part.y.slice(2, first_needed, end);
    part.window.before[0] = inside(top) - top;
    part.window.after[0] = std::max<int64_t>(bottom - last, 0);
  }

  const Convolution& whole_;
  int64_t images_;
  int64_t rows_;
  int64_t bands_;
};

void compute_tile(const Job& job, Convolver& convolver, Tile tile) {
  Convolution& part = tile.convolution;
  const bool forward = part.pass == Pass::Forward;
  const Scratch input = job.stage(forward ? part.x : part.y);
  Tensor& result = forward ? part.y : part.x;
  const Target target = job.target.slice(0, tile.first_image, tile.first_image + result.size[0])
                            .slice(2, tile.first_row, tile.end_row);
  const bool fits = target.output.has_shape_of(result);
  if (fits && target.post_ops.empty() && job.can_use(target.output)) {
    result = target.output;
    return convolver.compute(part);
  }
  result.stride = target.output.stride;
  const Scratch buffer = job.move_to_scratch(result);
  convolver.compute(part);
  const int64_t end = tile.skipped_rows + target.output.size[2];
  apply(result.slice(2, tile.skipped_rows, end), target, false);
}

void compute_activations(Job job, int threads) {
  const Scratch filter = job.stage(job.convolution.w);
  const auto convolver = job.make_convolver();
  const Tiling tiling(job.convolution, threads);
  parallel_for(
      tiling.count(), [&](int64_t i) { compute_tile(job, *convolver, tiling.at(i)); }, threads);
}

/// Each partial gradient takes a fixed share of the tiles, so the result does not depend on timing.
void compute_filter(const Job& job, int threads) {
  const Tiling tiling(job.convolution, threads);
  const bool fp16_accumulate =
      job.convolution.rounding == Rounding::F16Accumulate;  // One fp16 accumulator.
  const int64_t count = fp16_accumulate ? 1 : std::min<int64_t>(threads, tiling.count());
  const bool direct = count == 1 && job.target.post_ops.empty() && job.can_use(job.target.output);
  std::vector<Tensor> sums(count, job.target.output);
  std::vector<Scratch> buffers;
  for (int64_t i = 0; !direct && i < count; ++i) buffers.push_back(job.move_to_scratch(sums[i]));

  parallel_for(count, [&](int64_t sum) {
    const auto convolver = job.make_convolver();
    for (int64_t i = sum; i < tiling.count(); i += count) {
      Convolution part = tiling.at(i).convolution;
      part.w = sums[sum];
      const Scratch x = job.stage(part.x);
      const Scratch y = job.stage(part.y);
      convolver->accumulate(part);
    }
    convolver->finish();
  });
  if (direct) return;
  Target total{job.target.output};
  for (int64_t i = 1; i < count; ++i) total.then({Operation::Add, 1, sums[i]});
  for (const PostOp& op : job.target.post_ops) total.then(op);
  apply(sums[0], total, threads > 1);
}

void compute(const Job& job, int threads) {
  if (job.convolution.pass == Pass::BackwardFilter) return compute_filter(job, threads);
  compute_activations(job, threads);
}

/// Partitions the filter instead of the images: by groups, or else by the result's channels.
class Slicing {
 public:
  Slicing(const Job& whole, int threads) : whole_(whole) {
    const Convolution& c = whole.convolution;
    const bool backward = c.pass == Pass::BackwardData;
    units_ = c.groups() > 1 ? c.groups() : c.w.size[backward ? 1 : 0];
    const bool single_channels = c.groups() == 1 || c.w.size[1] == 1;
    const int64_t block = single_channels ? kChannelBlock : 1;
    // Smaller slices stay in cache after their reorder. They pay off if the input, which each slice
    // reorders again, is small.
    const int64_t wanted = c.w.count() / std::max(kSliceElements, 2 * repeated(threads));
    const int64_t slices = (whole.as_gemm ? 1 : std::max<int64_t>(wanted / threads, 1)) * threads;
    size_ = divide_up(divide_up(units_, block), slices) * block;
  }

  [[nodiscard]] int64_t count() const { return divide_up(units_, size_); }

  /// With slicing, every thread reorders the whole of one input. Without it, every thread waits for
  /// the whole filter to be reordered, or has a partial gradient of its own to add up.
  [[nodiscard]] bool is_worthwhile(int threads) const {
    const Convolution& c = whole_.convolution;
    const int64_t filter = c.w.count() * (c.pass == Pass::BackwardFilter ? 3 : 1);
    return threads > 1 && 2 * count() > threads && filter > repeated(threads);
  }

  [[nodiscard]] Job at(int64_t number) const {
    const int64_t first = number * size_;
    const int64_t end = std::min(first + size_, units_);
    const auto cut = [&](const auto& whole, int dimension, int64_t length) {
      return whole.slice(dimension, first * (length / units_), end * (length / units_));
    };
    Job part = whole_;
    Convolution& c = part.convolution;
    const bool grouped = c.groups() > 1;
    const bool backward = c.pass == Pass::BackwardData;
    const int filter_dimension = backward && !grouped ? 1 : 0;
    const int result_dimension = c.pass == Pass::BackwardFilter ? 0 : 1;
    part.target = cut(part.target, result_dimension, c.result().size[result_dimension]);
    c.w = cut(c.w, filter_dimension, c.w.size[filter_dimension]);
    if (grouped || backward) c.x = cut(c.x, 1, c.x.size[1]);
    if (grouped || !backward) c.y = cut(c.y, 1, c.y.size[1]);
    return part;
  }

 private:
  /// How many elements each slice has to reorder, besides its part of the filter.
  [[nodiscard]] int64_t repeated(int threads) const {
    const Convolution& c = whole_.convolution;
    if (c.groups() > 1) return c.x.count() / threads;
    return (c.pass == Pass::BackwardData ? c.y : c.x).count();
  }

  const Job& whole_;
  int64_t units_;
  int64_t size_;
};

}  // namespace

void convolve(Convolution convolution, Target target) {
  const bool of_filter = convolution.pass == Pass::BackwardFilter;
  if (target.output.count() == 0) return;
  if (convolution.x.count() == 0 || convolution.y.count() == 0) return fill(0, target);
  if (convolution.flips && of_filter) target = target.flipped(2);
  if (convolution.flips && !of_filter) convolution.w = convolution.w.flipped(2);

  const Type input = of_filter ? convolution.x.type : convolution.w.type;
  const bool as_gemm = convert_to_gemm(convolution, target.output);
  const Type precision =
      convolution.rounding == Rounding::F16Accumulate ? Type::F64 : accumulator_type(input);
  const Job job{convolution, std::move(target), precision, as_gemm};
  const int threads = threads_for(0.25 * convolution.y.count() * (convolution.w.count(1) + 32));
  const Slicing slicing(job, threads);
  if (!slicing.is_worthwhile(threads)) return compute(job, threads);
  parallel_for(slicing.count(), [&](int64_t i) { compute(slicing.at(i), 1); });
}

}  // namespace softwarp::hostmath::dnn
