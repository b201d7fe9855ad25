#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "device/queues/marker.h"
#include "device/streams/work.h"

// NCCL's work on a stream.
namespace softwarp::device {

/// One rank's part in a collective, a send or a receive, as listeners see it.
struct Collective {
  const char* name;  ///< NCCL's function, as a string literal.
  int device;
  int rank;
  int ranks;
  uint64_t bytes;  ///< Of the operation's largest buffer on any rank.
};

/// Makes a communicator's work run in the order in which it is queued, whatever the streams.
class CommunicatorOrder {
 public:
  [[nodiscard]] Marker last() const {
    const std::scoped_lock lock(mutex_);
    return last_;
  }
  void set_last(Marker marker) {
    const std::scoped_lock lock(mutex_);
    std::swap(last_, marker);
  }

 private:
  mutable std::mutex mutex_;
  Marker last_;
};

/// The body of a LibraryCall that waits for other ranks. That can take any time, so it delays
/// neither the process's exit nor a WorkPause, and it runs in a dry run too.
struct CollectiveWork {
  std::function<void()> body;
  std::vector<Collective> collectives;
  std::vector<std::shared_ptr<CommunicatorOrder>> orders;

  void operator()() const { body(); }

  /// Null for any other work.
  [[nodiscard]] static const CollectiveWork* in(const LibraryCall& call) {
    return call.body.target<CollectiveWork>();
  }
  [[nodiscard]] static const CollectiveWork* in(const Work& work) {
    const auto* call = std::get_if<LibraryCall>(&work);
    return call != nullptr ? in(*call) : nullptr;
  }
};

}  // namespace softwarp::device
