#include "engine/launch/block_order.h"

#include <algorithm>
#include <utility>

#include "support/align.h"
#include "support/shuffle.h"

namespace softwarp::engine {
namespace {

constexpr uint64_t kMaxRuns = 256;

bool has_blocks(const Claim& claim) { return claim.next < claim.end; }

}  // namespace

BlockOrder::BlockOrder(uint64_t blocks, uint64_t seed) : run_length_(divide_up(blocks, kMaxRuns)) {
  for (uint64_t first = 0; first < blocks; first += run_length_) {
    order_.push_back(static_cast<uint32_t>(runs_.size()));
    runs_.push_back({first, std::min(first + run_length_, blocks)});
  }
  SplitMix(seed, ~uint64_t{0}).derange(std::span(order_));
}

Claim BlockOrder::take(bool lowest) {
  const std::scoped_lock lock(mutex_);
  while (done_ < order_.size() && !has_blocks(runs_[order_[done_]])) ++done_;
  if (done_ == order_.size()) return {};
  return std::exchange(lowest ? *std::ranges::find_if(runs_, has_blocks) : runs_[order_[done_]],
                       {});
}

void BlockOrder::give_back(Claim rest) {
  if (!has_blocks(rest)) return;
  const std::scoped_lock lock(mutex_);
  runs_[rest.next / run_length_] = rest;
  done_ = 0;
}

}  // namespace softwarp::engine
