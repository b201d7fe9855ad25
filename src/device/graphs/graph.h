#pragma once

#include <cuda.h>

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "device/graphs/operation.h"
#include "device/streams/attributes.h"

namespace softwarp::device {

struct Node;
class UserObject;

/// One end of a dependency, as seen from the other.
struct Edge {
  Node* node = nullptr;
  CUgraphEdgeData data{};
};

struct Node {
  CUgraphNode handle = nullptr;
  CUgraphNode cloned_from = nullptr;
  Graph* graph = nullptr;
  uint32_t id = 0;  ///< Unique in its graph.
  Operation operation;
  Attributes attributes;
  std::vector<Edge> dependencies;
  std::vector<Edge> dependents;
};

/// A CUDA graph. As in CUDA, one thread at a time may use it. A call that breaks a rule throws
/// Error(InvalidValue) and changes nothing.
class Graph : public std::enable_shared_from_this<Graph> {
 public:
  /// How deep child graphs may nest.
  static constexpr int kMaxDepth = 64;

  /// An empty graph, with a handle that lasts until destroy().
  [[nodiscard]] static std::shared_ptr<Graph> create();
  /// Ends the handles of the graph, its nodes and its children.
  void destroy();
  [[nodiscard]] std::shared_ptr<Graph> clone() const;

  [[nodiscard]] CUgraph handle() const { return handle_; }
  [[nodiscard]] uint32_t id() const { return id_; }
  /// The graph that holds this one in a child node, if any.
  [[nodiscard]] Graph* parent() const { return parent_; }
  /// In the order of their creation.
  [[nodiscard]] const std::vector<std::shared_ptr<Node>>& nodes() const { return nodes_; }
  /// Whether it, or a child, has allocation or free nodes.
  [[nodiscard]] bool manages_memory() const;

  /// The graph of a ChildGraph operation is cloned, unless `adopt_child` hands it over.
  Node& add(Operation operation, std::span<const Edge> dependencies, bool adopt_child = false);
  /// The operation must be of the node's type.
  void replace(Node& node, Operation operation);
  void remove(Node& node);
  void connect(Node& from, Node& to, CUgraphEdgeData data);
  void disconnect(Node& from, Node& to, CUgraphEdgeData data);

  struct Reference {
    uint64_t count = 0;
    std::shared_ptr<void> hold;  ///< Keeps the object alive. Clones and executable graphs share it.
  };
  std::map<const UserObject*, Reference> references;
  /// Alive while an executable graph has the use of this one's memory nodes.
  std::weak_ptr<void> instance;

 private:
  Graph();

  void check_edge(const Edge& from, CUgraphNodeType to) const;
  void check_free(const MemoryFree& free) const;
  void take_child(Operation& operation, bool adopt);
  [[nodiscard]] int height() const;

  CUgraph handle_;
  uint32_t id_;
  uint32_t next_node_id_ = 0;
  Graph* parent_ = nullptr;
  std::vector<std::shared_ptr<Node>> nodes_;
};

/// A number for a graph or an executable graph, unique in the process.
[[nodiscard]] uint32_t new_graph_id();

/// Whether the edge is a plain, full dependency.
[[nodiscard]] inline bool is_default(const CUgraphEdgeData& data) {
  return data.from_port == 0 && data.to_port == 0 && data.type == 0;
}

}  // namespace softwarp::device
