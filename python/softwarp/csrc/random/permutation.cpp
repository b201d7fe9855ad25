// A card makes a permutation by sorting random keys, and then shuffles each run of equal keys.

#include <ATen/ops/scalar_tensor.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "random/operators.h"

namespace softwarp::bridge::rng {
namespace {

/// How many bits make all `count` keys distinct with a probability of 0.9, as in PyTorch's
/// randperm.
int key_bits(double count) {
  const double needed = count - (6 * count * count + 1) / (12 * std::log(0.9));
  return std::min(64, static_cast<int>(std::ceil(std::log2(needed))));
}

void shuffle_ties(const Tensor& sorted_keys, const Tensor& order, Philox philox) {
  const int64_t* const keys = sorted_keys.const_data_ptr<int64_t>();
  int64_t* const items = order.data_ptr<int64_t>();
  const int64_t count = order.numel();
  for (int64_t first = 0, end = 0; first < count; first = end) {
    while (end < count && keys[end] == keys[first]) ++end;
    Subsequence random(philox, first);
    for (int64_t left = end - first; left > 1; --left) {
      std::swap(items[first + left - 1], items[first + random.word() % left]);
    }
  }
}

void check_range(int64_t count, at::ScalarType type) {
  TORCH_CHECK(count >= 0, "n must be non-negative, got", count);
  if (count > 0) at::scalar_tensor(count - 1, type);  // It throws if the type overflows.
  TORCH_CHECK(type != at::kHalf || count <= (1 << 11) + 1,
              "n cannot be greater than 2049 for Half type.");
  TORCH_CHECK(type != at::kFloat || count <= (1 << 24) + 1,
              "n cannot be greater than 2^24+1 for Float type.");
}

}  // namespace

Values randperm(const Call& call) {
  const int64_t count = call["n"].toInt();
  const Tensor out = call.tensor("out");
  const auto generator = call["generator"].toOptional<at::Generator>();
  check_range(count, out.scalar_type());
  out.resize_({count});
  if (count == 0) return {out};
  const int bits = key_bits(count);
  const int64_t largest = bits <= 32 ? INT32_MAX : INT64_MAX;
  const Tensor keys = out.new_empty({count}, bits <= 32 ? at::kInt : at::kLong);
  keys.random_(-largest - 1, largest, generator);
  const at::ScalarType type = out.scalar_type();
  require_type(is_number(type) && type != at::kBFloat16, "randperm_out_cuda", type);
  const Reservation reservation(generator, count);
  launch("aten::randperm.generator_out", {out}, {keys}, [=](Tensors tensors) {
    // The radix sort looks at the low bits only. If those are all, the keys are signed.
    const int64_t mask = bits % 32 == 0 ? -1 : (uint64_t{1} << bits) - 1;
    const Tensor low_bits = tensors[1].to(at::kLong).bitwise_and(mask);
    const auto [sorted, order] = low_bits.sort(/*stable=*/true, /*dim=*/0, /*descending=*/false);
    shuffle_ties(sorted, order, reservation.philox());
    tensors[0].copy_(order);
  });
  return {out};
}

}  // namespace softwarp::bridge::rng
