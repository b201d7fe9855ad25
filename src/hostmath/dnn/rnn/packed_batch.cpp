#include "hostmath/dnn/rnn/packed_batch.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "hostmath/dnn/pointwise.h"

namespace softwarp::hostmath::dnn {
namespace {

/// The matrix at `index` of a tensor of rank 3.
Tensor matrix_at(const Tensor& stack, int64_t index) {
  return {stack.slice(0, index, index + 1).data,
          stack.type,
          2,
          {stack.size[1], stack.size[2]},
          {stack.stride[1], stack.stride[2]}};
}

void copy(const Tensor& from, const Tensor& to) { apply(from, {to}, false); }

void copy_back(const Tensor& to, const Tensor& from) { copy(from, to); }

}  // namespace

int64_t Sequences::tokens() const {
  return std::accumulate(lengths.begin(), lengths.end(), int64_t{0});
}

PackedBatch::PackedBatch(const std::vector<int32_t>& lengths) : order_(lengths.size()) {
  std::iota(order_.begin(), order_.end(), 0);
  std::ranges::sort(order_, {}, [&](int64_t i) { return std::pair{-lengths[i], i}; });
  for (int64_t running = batch(); running > 0; --running) {
    while (times() < lengths[order_[running - 1]]) starts_.push_back(tokens() + running);
  }
}

void PackedBatch::match_rows(const Tensor& sorted, const Tensor& original,
                             const auto& visit) const {
  for (int64_t first = 0, end = 1; first < sorted.size[0]; first = end++) {
    while (end < sorted.size[0] && order_[end] == order_[end - 1] + 1) ++end;
    visit(sorted.slice(0, first, end), original.slice(0, order_[first], order_[end - 1] + 1));
  }
}

void PackedBatch::pack(const Sequences& from, const Tensor& packed) const {
  if (from.values.rank == 2) return apply(from.values, {packed});
  for (int64_t t = 0; t < times(); ++t) {
    match_rows(packed.slice(0, starts_[t], starts_[t + 1]), matrix_at(from.values, t), copy_back);
  }
}

void PackedBatch::unpack(const Tensor& packed, const Sequences& to) const {
  if (to.values.rank == 2) return apply(packed, {to.values});
  if (to.padding && tokens() < batch() * to.values.size[0]) fill(*to.padding, {to.values});
  for (int64_t t = 0; t < times(); ++t) {
    match_rows(packed.slice(0, starts_[t], starts_[t + 1]), matrix_at(to.values, t), copy);
  }
}

void PackedBatch::load_state(const Tensor& states, int64_t pass, const Tensor& sorted) const {
  if (states.data != nullptr) return match_rows(sorted, matrix_at(states, pass), copy_back);
  std::memset(sorted.data, 0, sorted.count() * size_of(sorted.type));
}

void PackedBatch::store_state(const Tensor& sorted, const Tensor& states, int64_t pass) const {
  if (states.data != nullptr) match_rows(sorted, matrix_at(states, pass), copy);
}

}  // namespace softwarp::hostmath::dnn
