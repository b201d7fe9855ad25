#include "api/runtime/declarations.h"
#include "api/runtime/via_driver.h"

namespace softwarp::api::runtime {

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  return via_driver(driver::cuStreamBeginCapture, stream, mode);
}

cudaError_t cudaStreamBeginCaptureToGraph(cudaStream_t stream, cudaGraph_t graph,
                                          const cudaGraphNode_t* dependencies,
                                          const cudaGraphEdgeData* data, size_t count,
                                          cudaStreamCaptureMode mode) {
  return via_driver(driver::cuStreamBeginCaptureToGraph, stream, graph, dependencies, data, count,
                    mode);
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return via_driver(driver::cuStreamEndCapture, stream, graph);
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  return via_driver(driver::cuThreadExchangeStreamCaptureMode, mode);
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return via_driver(driver::cuStreamIsCapturing, stream, status);
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                     unsigned long long* id, cudaGraph_t* graph,
                                     const cudaGraphNode_t** dependencies,
                                     const cudaGraphEdgeData** data, size_t* count) {
  return via_driver(driver::cuStreamGetCaptureInfo, stream, status, id, graph, dependencies, data,
                    count);
}

cudaError_t cudaStreamUpdateCaptureDependencies(cudaStream_t stream, cudaGraphNode_t* dependencies,
                                                const cudaGraphEdgeData* data, size_t count,
                                                unsigned flags) {
  return via_driver(driver::cuStreamUpdateCaptureDependencies, stream, dependencies, data, count,
                    flags);
}

}  // namespace softwarp::api::runtime
