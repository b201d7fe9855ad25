#pragma once

#include <cstdint>
#include <vector>

#include "hostmath/dnn/rnn/recurrent.h"

namespace softwarp::hostmath::dnn {

/// A batch in the order of PyTorch's PackedSequence: tokens in order of time, and within a time
/// step the longest sequence first. The sequences that are still running at any time are then a
/// prefix of the batch.
class PackedBatch {
 public:
  explicit PackedBatch(const std::vector<int32_t>& lengths);

  [[nodiscard]] int64_t batch() const { return std::ssize(order_); }
  [[nodiscard]] int64_t times() const { return std::ssize(starts_) - 1; }
  [[nodiscard]] int64_t tokens() const { return starts_.back(); }
  [[nodiscard]] int64_t first_token(int64_t time) const { return starts_[time]; }
  [[nodiscard]] int64_t running(int64_t time) const { return starts_[time + 1] - starts_[time]; }

  /// `packed` is tokens x vector.
  void pack(const Sequences& from, const Tensor& packed) const;
  void unpack(const Tensor& packed, const Sequences& to) const;

  /// `sorted` is batch x size, and row-major.
  void load_state(const Tensor& states, int64_t pass, const Tensor& sorted) const;
  void store_state(const Tensor& sorted, const Tensor& states, int64_t pass) const;

 private:
  /// Calls visit(rows of `sorted`, the same rows of `original`), for as many at once as it can.
  void match_rows(const Tensor& sorted, const Tensor& original, const auto& visit) const;

  std::vector<int64_t> order_;
  std::vector<int64_t> starts_{0};
};

}  // namespace softwarp::hostmath::dnn
