#pragma once

#include <cuda.h>

#include <cstddef>
#include <memory>
#include <vector>

#include "device/graphs/executable.h"
#include "device/graphs/graph.h"
#include "device/streams/capture.h"

// The graph and capture calls of both APIs, in all their versions. CUDA answers an invalid graph
// handle of any type with "invalid value". Edge data may be null throughout.
namespace softwarp::api {

std::shared_ptr<device::Graph> to_graph(CUgraph handle);
std::shared_ptr<device::Executable> to_executable(CUgraphExec handle);
std::shared_ptr<device::Node> to_node(CUgraphNode handle);
/// A node that must be of this type.
std::shared_ptr<device::Node> to_node(CUgraphNode handle, CUgraphNodeType type);
std::vector<device::Edge> to_edges(const CUgraphNode* nodes, const CUgraphEdgeData* data,
                                   size_t count);

/// Where a new node goes.
struct NodeSite {
  CUgraphNode* result;
  CUgraph graph;
  const CUgraphNode* dependencies;
  size_t count;
  const CUgraphEdgeData* data = nullptr;
};

void add_node(const NodeSite& site, device::Operation operation, bool adopt_child = false);
void set_node(CUgraphNode node, device::Operation operation);
void set_executable_node(CUgraphExec executable, CUgraphNode node, device::Operation operation);

/// All of the edges, or none if one is refused.
void add_edges(CUgraph graph, const CUgraphNode* from, const CUgraphNode* to,
               const CUgraphEdgeData* data, size_t count);
void remove_edges(CUgraph graph, const CUgraphNode* from, const CUgraphNode* to,
                  const CUgraphEdgeData* data, size_t count);

// With null arrays these only count. Otherwise `*count` is the arrays' length, and becomes the
// number filled in; the rest is zeroed.
void list_nodes(const device::Edges& edges, CUgraphNode* nodes, CUgraphEdgeData* data,
                size_t* count);
void list_edges(CUgraph graph, CUgraphNode* from, CUgraphNode* to, CUgraphEdgeData* data,
                size_t* count);

void get_capture_info(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id,
                      CUgraph* graph, const CUgraphNode** dependencies,
                      const CUgraphEdgeData** data, size_t* count);
void update_capture(CUstream stream, const CUgraphNode* dependencies, const CUgraphEdgeData* data,
                    size_t count, unsigned flags);

}  // namespace softwarp::api
