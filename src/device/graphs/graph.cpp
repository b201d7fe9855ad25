#include "device/graphs/graph.h"

#include <algorithm>
#include <atomic>
#include <unordered_map>
#include <unordered_set>

#include "device/process.h"

namespace softwarp::device {
namespace {

void require(bool valid) {
  if (!valid) throw Error(Status::InvalidValue);
}

void require_no_memory_nodes(const Graph& graph, const char* what) {
  if (graph.manages_memory()) {
    throw Error(Status::InvalidValue, "a graph with allocation or free nodes cannot {}", what);
  }
}

void drop_edges(std::vector<Edge>& edges, const Node& to) {
  std::erase_if(edges, [&](const Edge& edge) { return edge.node == &to; });
}

void retire(const Node& node) {
  if (const auto* child = node.operation.get<ChildGraph>()) child->graph->destroy();
  handles<Node>().erase(node.handle);
}

}  // namespace

CUgraphNodeType Operation::type() const {
  if (get<KernelLaunch>() != nullptr || get<LibraryCall>() != nullptr) {
    return CU_GRAPH_NODE_TYPE_KERNEL;
  }
  if (get<Copy>() != nullptr) return CU_GRAPH_NODE_TYPE_MEMCPY;
  if (get<Fill>() != nullptr) return CU_GRAPH_NODE_TYPE_MEMSET;
  if (get<HostCall>() != nullptr) return CU_GRAPH_NODE_TYPE_HOST;
  if (get<WordOperations>() != nullptr) return CU_GRAPH_NODE_TYPE_BATCH_MEM_OP;
  if (get<ChildGraph>() != nullptr) return CU_GRAPH_NODE_TYPE_GRAPH;
  if (get<EventRecord>() != nullptr) return CU_GRAPH_NODE_TYPE_EVENT_RECORD;
  if (get<EventWait>() != nullptr) return CU_GRAPH_NODE_TYPE_WAIT_EVENT;
  if (get<MemoryAllocate>() != nullptr) return CU_GRAPH_NODE_TYPE_MEM_ALLOC;
  if (get<MemoryFree>() != nullptr) return CU_GRAPH_NODE_TYPE_MEM_FREE;
  return CU_GRAPH_NODE_TYPE_EMPTY;
}

uint32_t new_graph_id() {
  static std::atomic<uint32_t> last{0};
  return ++last;
}

Graph::Graph() : handle_(static_cast<CUgraph>(new_handle())), id_(new_graph_id()) {}

std::shared_ptr<Graph> Graph::create() {
  std::shared_ptr<Graph> graph(new Graph());
  handles<Graph>().insert(graph->handle_, graph);
  return graph;
}

void Graph::destroy() {
  for (const auto& node : nodes_) retire(*node);
  nodes_.clear();
  references.clear();
  const auto self = handles<Graph>().erase(handle_);
}

std::shared_ptr<Graph> Graph::clone() const {
  require_no_memory_nodes(*this, "be cloned");
  auto copy = create();
  copy->references = references;
  std::unordered_map<const Node*, Node*> twins;
  for (const auto& node : nodes_) {
    Node& twin = copy->add(node->operation, {});
    twin.cloned_from = node->handle;
    twin.attributes = node->attributes;
    twins[node.get()] = &twin;
  }
  for (const auto& node : nodes_) {
    for (const Edge& edge : node->dependencies) {
      copy->connect(*twins[edge.node], *twins[node.get()], edge.data);
    }
  }
  return copy;
}

bool Graph::manages_memory() const {
  return std::ranges::any_of(nodes_, [](const std::shared_ptr<Node>& node) {
    const auto* child = node->operation.get<ChildGraph>();
    return child != nullptr ? child->graph->manages_memory() : node->operation.manages_memory();
  });
}

Node& Graph::add(Operation operation, std::span<const Edge> dependencies, bool adopt_child) {
  std::unordered_set<const Node*> seen;
  for (const Edge& edge : dependencies) {
    check_edge(edge, operation.type());
    require(seen.insert(edge.node).second);
  }
  if (const auto* free = operation.get<MemoryFree>()) check_free(*free);
  take_child(operation, adopt_child);

  Node& node = *nodes_.emplace_back(std::make_shared<Node>());
  node.handle = static_cast<CUgraphNode>(handles<Node>().add(nodes_.back()));
  node.graph = this;
  node.id = next_node_id_++;
  node.operation = std::move(operation);
  node.dependencies.assign(dependencies.begin(), dependencies.end());
  for (const Edge& edge : dependencies) edge.node->dependents.push_back({&node, edge.data});
  return node;
}

void Graph::replace(Node& node, Operation operation) {
  require(node.operation.type() == operation.type() && !operation.manages_memory());
  take_child(operation, false);
  if (const auto* child = node.operation.get<ChildGraph>()) child->graph->destroy();
  node.operation = std::move(operation);
}

void Graph::remove(Node& node) {
  require_no_memory_nodes(*this, "lose a node");
  for (const Edge& edge : node.dependencies) drop_edges(edge.node->dependents, node);
  for (const Edge& edge : node.dependents) drop_edges(edge.node->dependencies, node);
  retire(node);
  nodes_.erase(std::ranges::find(nodes_, &node, &std::shared_ptr<Node>::get));
}

void Graph::connect(Node& from, Node& to, CUgraphEdgeData data) {
  check_edge({&from, data}, to.operation.type());
  require(to.graph == this && &from != &to);
  require(std::ranges::find(to.dependencies, &from, &Edge::node) == to.dependencies.end());
  to.dependencies.push_back({&from, data});
  from.dependents.push_back({&to, data});
}

void Graph::disconnect(Node& from, Node& to, CUgraphEdgeData data) {
  const auto edge = std::ranges::find(to.dependencies, &from, &Edge::node);
  require(to.graph == this && edge != to.dependencies.end());
  require(edge->data.from_port == data.from_port && edge->data.type == data.type);
  drop_edges(to.dependencies, from);
  drop_edges(from.dependents, to);
}

// Other ports and types let a kernel start before the one ahead of it ends, but never require it.
void Graph::check_edge(const Edge& from, CUgraphNodeType to) const {
  require(from.node->graph == this);
  if (is_default(from.data)) return;
  require(from.node->operation.type() == CU_GRAPH_NODE_TYPE_KERNEL && from.data.to_port == 0);
  require(from.data.from_port <= CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER);
  require(
      from.data.type == CU_GRAPH_DEPENDENCY_TYPE_DEFAULT ||
      (from.data.type == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC && to == CU_GRAPH_NODE_TYPE_KERNEL));
}

void Graph::check_free(const MemoryFree& free) const {
  for (const auto& node : nodes_) {
    const auto* other = node->operation.get<MemoryFree>();
    if (other != nullptr && other->block == free.block) {
      throw Error(Status::InvalidValue, "the graph already frees {:#x}", free.block->address);
    }
  }
}

void Graph::take_child(Operation& operation, bool adopt) {
  auto* child = std::get_if<ChildGraph>(&operation.action);
  if (child == nullptr) return;
  int depth = child->graph->height();
  for (const Graph* outer = this; outer != nullptr; outer = outer->parent_) {
    require(!adopt || outer != child->graph.get());
    ++depth;
  }
  if (depth > kMaxDepth) {
    throw Error(Status::InvalidValue, "child graphs nest more than {} deep", kMaxDepth);
  }
  require(!adopt || child->graph->parent_ == nullptr);
  if (!adopt) child->graph = child->graph->clone();
  child->graph->parent_ = this;
}

int Graph::height() const {
  int below = 0;
  for (const auto& node : nodes_) {
    if (const auto* child = node->operation.get<ChildGraph>()) {
      below = std::max(below, child->graph->height());
    }
  }
  return below + 1;
}

}  // namespace softwarp::device
