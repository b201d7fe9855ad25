#include "engine/shadow/vector_clock.h"

#include <algorithm>

namespace softwarp::engine {

bool VectorClock::includes(const VectorClock& other) const {
  if (!other.times_ || other.times_ == times_) return true;
  for (size_t i = 0; i < other.times_->size(); ++i) {
    if ((*this)[i] < other[i]) return false;
  }
  return true;
}

void VectorClock::join(const VectorClock& other) {
  if (includes(other)) return;
  if (!times_ || other.includes(*this)) {
    times_ = other.times_;
    return;
  }
  std::vector<uint64_t> times(std::max(times_->size(), other.times_->size()));
  for (size_t i = 0; i < times.size(); ++i) times[i] = std::max((*this)[i], other[i]);
  times_ = std::make_shared<const std::vector<uint64_t>>(std::move(times));
}

void VectorClock::advance(size_t timeline, uint64_t time) {
  std::vector<uint64_t> times = times_ ? *times_ : std::vector<uint64_t>();
  times.resize(std::max(times.size(), timeline + 1));
  times[timeline] = std::max(times[timeline], time);
  times_ = std::make_shared<const std::vector<uint64_t>>(std::move(times));
}

}  // namespace softwarp::engine
