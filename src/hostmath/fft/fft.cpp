#include "hostmath/fft/fft.h"

#include <algorithm>
#include <cmath>

#include "hostmath/base/parallel.h"
#include "hostmath/base/scratch.h"
#include "hostmath/dnn/pointwise.h"
#include "hostmath/fft/ducc.h"

namespace softwarp::hostmath::fft {
namespace {

using dnn::Tensor;

const std::byte* end_of(const Tensor& side) {
  int64_t span = 1;
  for (int d = 0; d < side.rank; ++d) span += (side.size[d] - 1) * side.stride[d];
  return side.data + span * size_of(side.type);
}

/// Points `side` at uninitialised scratch memory of its accumulator type.
Scratch move_to_scratch(Tensor& side) {
  const Type type = accumulator_type(side.type);
  Scratch buffer(side.count() * size_of(type));
  side = side.row_major(buffer.get(), type);
  return buffer;
}

/// Transforms along one dimension. The longest of the other dimensions is split among the threads.
void pass(const Transform& whole, int along) {
  int across = 0;
  for (int d = 1; d < whole.in.rank - 1; ++d) {
    if (d != along && whole.in.size[d] > whole.in.size[across]) across = d;
  }
  const int64_t lines = whole.in.size[across];
  const double work = 8 * std::log2(whole.in.size[along] + 1) * whole.in.count();
  const int64_t share = divide_up(lines, threads_for(work));
  parallel_for(divide_up(lines, share), [&](int64_t i) {
    const auto part = [&](const Tensor& side) {
      return side.slice(across, i * share, std::min((i + 1) * share, lines));
    };
    transform_lines({part(whole.in), part(whole.out), whole.forward}, along);
  });
}

}  // namespace

void compute(const Transform& transform) {
  auto [in, out, forward] = transform;
  const int last = in.rank - 2;
  const bool narrow = in.type != accumulator_type(in.type);
  const bool same = in.data == out.data && in.stride == out.stride && in.has_shape_of(out);
  const bool overlap = !same && in.data < end_of(out) && out.data < end_of(in);
  Scratch in_buffer;
  Scratch out_buffer;
  if (narrow || overlap || !in.is_non_overlapping() || (is_real(out) && last > 1)) {
    in_buffer = move_to_scratch(in);
    dnn::apply(transform.in, {in});
  }
  const bool direct = !narrow && out.is_non_overlapping();
  if (!direct) out_buffer = move_to_scratch(out);

  for (int d = 1; d < last && is_real(out); ++d) pass({in, in, forward}, d);
  pass({in, out, forward}, last);
  for (int d = 1; d < last && !is_real(out); ++d) pass({out, out, forward}, d);
  if (!direct) dnn::apply(out, {transform.out});
}

}  // namespace softwarp::hostmath::fft
