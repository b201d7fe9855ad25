#include "api/translation/execution/graphs.h"

#include "api/arguments/handles.h"
#include "api/runtime12/declarations.h"
#include "api/translation/execution/node_parameters.h"
#include "device/streams/capture.h"

// The forms without edge data. Those with it are the same as CUDA 13's.
namespace softwarp::api::runtime12 {
namespace {

CUstream prepared(cudaStream_t stream) {
  device::Process::initialize();
  if (is_default_stream(stream)) runtime_context();
  return stream;
}

}  // namespace

cudaError_t cudaStreamGetCaptureInfo_v2(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                        unsigned long long* id, cudaGraph_t* graph,
                                        const cudaGraphNode_t** dependencies, size_t* count) {
  CUstreamCaptureStatus found{};
  cuuint64_t found_id = 0;
  get_capture_info(prepared(stream), &found, &found_id, graph, dependencies, nullptr, count);
  out(status, "captureStatus_out") = static_cast<cudaStreamCaptureStatus>(found);
  if (id != nullptr) *id = found_id;
  return cudaSuccess;
}

cudaError_t cudaStreamGetCaptureInfo_v1(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                        unsigned long long* id) {
  return runtime12::cudaStreamGetCaptureInfo_v2(stream, status, id, nullptr, nullptr, nullptr);
}

cudaError_t cudaStreamUpdateCaptureDependencies(cudaStream_t stream, cudaGraphNode_t* dependencies,
                                                size_t count, unsigned flags) {
  update_capture(prepared(stream), dependencies, nullptr, count, flags);
  return cudaSuccess;
}

cudaError_t cudaGraphGetEdges(cudaGraph_t graph, cudaGraphNode_t* from, cudaGraphNode_t* to,
                              size_t* count) {
  list_edges(graph, from, to, nullptr, count);
  return cudaSuccess;
}

cudaError_t cudaGraphNodeGetDependencies(cudaGraphNode_t node, cudaGraphNode_t* nodes,
                                         size_t* count) {
  list_nodes(to_node(node)->dependencies, nodes, nullptr, count);
  return cudaSuccess;
}

cudaError_t cudaGraphNodeGetDependentNodes(cudaGraphNode_t node, cudaGraphNode_t* nodes,
                                           size_t* count) {
  list_nodes(to_node(node)->dependents, nodes, nullptr, count);
  return cudaSuccess;
}

cudaError_t cudaGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t* from,
                                     const cudaGraphNode_t* to, size_t count) {
  add_edges(graph, from, to, nullptr, count);
  return cudaSuccess;
}

cudaError_t cudaGraphRemoveDependencies(cudaGraph_t graph, const cudaGraphNode_t* from,
                                        const cudaGraphNode_t* to, size_t count) {
  remove_edges(graph, from, to, nullptr, count);
  return cudaSuccess;
}

cudaError_t cudaGraphAddNode(cudaGraphNode_t* node, cudaGraph_t graph,
                             const cudaGraphNode_t* dependencies, size_t count,
                             cudaGraphNodeParams* parameters) {
  add_described_node({node, graph, dependencies, count}, out(parameters, "nodeParams"));
  return cudaSuccess;
}

}  // namespace softwarp::api::runtime12
