#pragma once

// The dropout masks of the flash and memory-efficient attention kernels.

#include "random/launch.h"

namespace softwarp::bridge::rng {

struct AttentionDropout {
  Philox philox;
  double probability = 0;
  /// For the memory-efficient kernel, how many words of subsequence 0 lie between one head's mask
  /// and the next. Empty for flash attention, which gives each tile its own subsequence.
  std::optional<int64_t> head_stride;

  /// Sets `factors`, a contiguous float tensor of (batch, head, query, key), to 0 where a weight is
  /// dropped and to 1 / (1 - probability) elsewhere. `first_head` is the index of its first head in
  /// the whole batch.
  void draw(const Tensor& factors, int64_t first_head) const;
};

}  // namespace softwarp::bridge::rng
