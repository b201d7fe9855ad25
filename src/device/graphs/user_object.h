#pragma once

#include <cuda.h>

#include <cstdint>
#include <memory>
#include <mutex>

#include "device/queues/host_call.h"

namespace softwarp::device {

class Graph;

/// A resource of the program's whose destructor runs, on a thread of ours, when neither the program
/// nor any graph or launch refers to it any more. Releasing more references than are held throws
/// Error(InvalidValue). Thread-safe.
class UserObject : public std::enable_shared_from_this<UserObject> {
 public:
  static constexpr const char* kHandleKind = "user object";

  [[nodiscard]] static CUuserObject create(HostCall destructor, unsigned references);

  void retain(unsigned count);
  void release(unsigned count);

  /// With `move`, the graph takes over references of the program's.
  void retain_for(Graph& graph, unsigned count, bool move);
  void release_for(Graph& graph, unsigned count) const;

 private:
  UserObject(HostCall destructor, unsigned references);

  void drop(uint64_t& counter, uint64_t count);

  CUuserObject handle_;
  HostCall destructor_;
  std::mutex mutex_;
  uint64_t program_references_;
  uint64_t graph_holds_ = 0;
};

}  // namespace softwarp::device
