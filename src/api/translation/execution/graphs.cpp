#include "api/translation/execution/graphs.h"

#include <algorithm>

#include "api/arguments/handles.h"
#include "device/graphs/capture.h"
#include "device/graphs/editing.h"
#include "device/streams/capture.h"

namespace softwarp::api {

std::shared_ptr<device::Graph> to_graph(CUgraph handle) {
  return lookup<device::Graph>(handle, Status::InvalidValue);
}

std::shared_ptr<device::Executable> to_executable(CUgraphExec handle) {
  return lookup<device::Executable>(handle, Status::InvalidValue);
}

std::shared_ptr<device::Node> to_node(CUgraphNode handle) {
  return lookup<device::Node>(handle, Status::InvalidValue);
}

std::shared_ptr<device::Node> to_node(CUgraphNode handle, CUgraphNodeType type) {
  auto node = to_node(handle);
  require(node->operation.type() == type, "the node has type {}, but this call is for type {}",
          static_cast<int>(node->operation.type()), static_cast<int>(type));
  return node;
}

std::vector<device::Edge> to_edges(const CUgraphNode* nodes, const CUgraphEdgeData* data,
                                   size_t count) {
  require(count == 0 || nodes != nullptr, "the array of {} nodes is null", count);
  std::vector<device::Edge> edges;
  edges.reserve(count);
  for (size_t i = 0; i < count; ++i) {
    edges.push_back({to_node(nodes[i]).get(), data != nullptr ? data[i] : CUgraphEdgeData{}});
  }
  return edges;
}

void add_node(const NodeSite& site, device::Operation operation, bool adopt_child) {
  CUgraphNode& result = out(site.result, "the pointer for the new node");
  const auto graph = to_graph(site.graph);
  const auto dependencies = to_edges(site.dependencies, site.data, site.count);
  result = device::add_node(*graph, std::move(operation), dependencies, adopt_child).handle;
}

void set_node(CUgraphNode node, device::Operation operation) {
  device::set_operation(*to_node(node), std::move(operation));
}

void set_executable_node(CUgraphExec executable, CUgraphNode node, device::Operation operation) {
  device::set_operation(*to_executable(executable), *to_node(node), std::move(operation));
}

void add_edges(CUgraph graph, const CUgraphNode* from, const CUgraphNode* to,
               const CUgraphEdgeData* data, size_t count) {
  device::add_edges(*to_graph(graph), to_edges(from, data, count), to_edges(to, nullptr, count));
}

void remove_edges(CUgraph graph, const CUgraphNode* from, const CUgraphNode* to,
                  const CUgraphEdgeData* data, size_t count) {
  device::remove_edges(*to_graph(graph), to_edges(from, data, count), to_edges(to, nullptr, count));
}

void list_nodes(const device::Edges& edges, CUgraphNode* nodes, CUgraphEdgeData* data,
                size_t* count) {
  const size_t capacity = out(count, "the pointer to the count");
  if (nodes == nullptr) {
    require(data == nullptr, "edgeData must be null when the array of nodes is");
    *count = edges.size();
    return;
  }
  if (data == nullptr && !std::ranges::all_of(edges, device::is_default, &device::Edge::data)) {
    throw Error(Status::LossyQuery, "an edge has non-default edge data; pass edgeData");
  }
  auto next = edges.begin();
  for (size_t i = 0; i < capacity; ++i) {
    const device::Edge edge = next != edges.end() ? *next++ : device::Edge{};
    nodes[i] = edge.node != nullptr ? edge.node->handle : nullptr;
    if (data != nullptr) data[i] = edge.data;
  }
  *count = std::min(capacity, edges.size());
}

void list_edges(CUgraph graph, CUgraphNode* from, CUgraphNode* to, CUgraphEdgeData* data,
                size_t* count) {
  require((from == nullptr) == (to == nullptr), "from and to must both be null, or neither");
  device::Edges sources;
  device::Edges targets;
  const auto owner = to_graph(graph);
  for (const auto& node : owner->nodes()) {
    sources.insert(sources.end(), node->dependencies.begin(), node->dependencies.end());
    targets.insert(targets.end(), node->dependencies.size(), {node.get()});
  }
  size_t capacity = out(count, "numEdges");
  list_nodes(sources, from, data, count);
  list_nodes(targets, to, nullptr, &capacity);
}

void get_capture_info(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id,
                      CUgraph* graph, const CUgraphNode** dependencies,
                      const CUgraphEdgeData** data, size_t* count) {
  const device::CaptureInfo info = device::capture_info(*to_stream(stream));
  require(data == nullptr || dependencies != nullptr, "edgeData_out needs dependencies_out");
  if (dependencies != nullptr && data == nullptr &&
      !std::ranges::all_of(info.edge_data, device::is_default)) {
    throw Error(Status::LossyQuery, "a dependency has non-default edge data; pass edgeData_out");
  }
  out(status, "captureStatus") = info.status;
  if (id != nullptr) *id = info.id;
  if (graph != nullptr) *graph = info.graph;
  if (dependencies != nullptr) *dependencies = info.dependencies.data();
  if (data != nullptr) *data = info.edge_data.data();
  if (count != nullptr) *count = info.dependencies.size();
}

void update_capture(CUstream stream, const CUgraphNode* dependencies, const CUgraphEdgeData* data,
                    size_t count, unsigned flags) {
  require_at_most(flags, CU_STREAM_SET_CAPTURE_DEPENDENCIES, "flags");
  device::update_capture_dependencies(*to_stream(stream),
                                      device::to_frontier(to_edges(dependencies, data, count)),
                                      flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES);
}

}  // namespace softwarp::api
