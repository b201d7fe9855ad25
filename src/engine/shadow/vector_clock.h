#pragma once

#include <cstdint>
#include <memory>
#include <vector>

namespace softwarp::engine {

/// For each timeline, the time up to which its operations are known to have ended. A timeline is a
/// chain of operations that each happen before the next. Copies share their storage.
class VectorClock {
 public:
  [[nodiscard]] uint64_t operator[](size_t timeline) const {
    return times_ && timeline < times_->size() ? (*times_)[timeline] : 0;
  }
  void join(const VectorClock& other);
  void advance(size_t timeline, uint64_t time);
  [[nodiscard]] bool includes(const VectorClock& other) const;

 private:
  std::shared_ptr<const std::vector<uint64_t>> times_;
};

}  // namespace softwarp::engine
