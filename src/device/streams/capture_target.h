#pragma once

#include <cuda.h>

#include <memory>
#include <unordered_set>
#include <variant>
#include <vector>

#include "device/memory/graph_memory.h"
#include "device/streams/attributes.h"
#include "device/streams/work.h"

// What a capturing stream records, and the interface of the graph that receives it.
namespace softwarp::device {

class Event;

struct EventRecord {
  std::shared_ptr<Event> event;
};

struct EventWait {
  std::shared_ptr<Event> event;
};

struct MemoryAllocate {
  GraphMemory::Block block;
};

struct MemoryFree {
  GraphMemory::Block block;
};

using CapturedAction = std::variant<Work, EventRecord, EventWait, MemoryAllocate, MemoryFree>;

/// The nodes that a stream's next node will depend on. They are kept as handles, since that is how
/// the program reads them, and since it may destroy one.
struct Frontier {
  std::vector<CUgraphNode> nodes;
  std::vector<CUgraphEdgeData> data;
  std::unordered_set<CUgraphNode> known;

  void add(CUgraphNode node, CUgraphEdgeData edge_data = {}) {
    if (!known.insert(node).second) return;
    nodes.push_back(node);
    data.push_back(edge_data);
  }
};

/// The graph that a capture builds. It ignores a frontier's nodes that have been destroyed.
class CaptureTarget {
 public:
  CaptureTarget() = default;
  CaptureTarget(const CaptureTarget&) = delete;
  CaptureTarget& operator=(const CaptureTarget&) = delete;
  /// Destroys a graph that was created for the capture, unless commit() was called.
  virtual ~CaptureTarget() = default;

  /// The capture has succeeded, and the graph is now the program's.
  virtual void commit() = 0;

  [[nodiscard]] virtual CUgraph handle() const = 0;
  [[nodiscard]] virtual bool contains(CUgraphNode node) const = 0;
  /// The frontier's nodes, and all that they depend on, directly or not.
  [[nodiscard]] virtual std::unordered_set<CUgraphNode> ancestors(
      const Frontier& frontier) const = 0;

  virtual CUgraphNode add(CapturedAction action, const Frontier& dependencies,
                          Attributes attributes) = 0;
  /// A stream leaves these nodes behind. They become the graph's last exit nodes, in the frontier's
  /// order and not the order of their capture; cuGraphExecUpdate pairs exit nodes by that order.
  virtual void rank_as_exits(const Frontier& frontier) = 0;
};

}  // namespace softwarp::device
