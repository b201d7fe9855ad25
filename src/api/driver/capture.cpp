
#include <utility>

#include "api/arguments/handles.h"
#include "api/driver/declarations.h"
#include "api/translation/execution/graphs.h"
#include "device/contexts/thread_state.h"
#include "device/graphs/capture.h"
#include "device/streams/capture.h"

namespace softwarp::api::driver {

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  require_at_most(mode, CU_STREAM_CAPTURE_MODE_RELAXED, "capture mode");
  device::begin_capture(*to_stream(stream), mode, device::make_capture_target(nullptr), {});
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCaptureToGraph(CUstream stream, CUgraph graph,
                                     const CUgraphNode* dependencies, const CUgraphEdgeData* data,
                                     size_t count, CUstreamCaptureMode mode) {
  require_at_most(mode, CU_STREAM_CAPTURE_MODE_RELAXED, "capture mode");
  device::begin_capture(*to_stream(stream), mode, device::make_capture_target(to_graph(graph)),
                        device::to_frontier(to_edges(dependencies, data, count)));
  return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  if (graph != nullptr) *graph = nullptr;
  CUgraph captured = device::end_capture(*to_stream(stream));
  if (graph != nullptr) *graph = captured;
  return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  device::Process::get();
  require_at_most(in(mode, "mode"), CU_STREAM_CAPTURE_MODE_RELAXED, "capture mode");
  std::swap(*mode, device::this_thread().capture_mode);
  return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  return driver::cuStreamGetCaptureInfo_v1(stream, status, nullptr);
}

CUresult cuStreamGetCaptureInfo_v1(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id) {
  get_capture_info(stream, status, id, nullptr, nullptr, nullptr, nullptr);
  return CUDA_SUCCESS;
}

CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id,
                                   CUgraph* graph, const CUgraphNode** dependencies,
                                   size_t* count) {
  get_capture_info(stream, status, id, graph, dependencies, nullptr, count);
  return CUDA_SUCCESS;
}

CUresult cuStreamGetCaptureInfo_v3(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id,
                                   CUgraph* graph, const CUgraphNode** dependencies,
                                   const CUgraphEdgeData** data, size_t* count) {
  get_capture_info(stream, status, id, graph, dependencies, data, count);
  return CUDA_SUCCESS;
}

CUresult cuStreamUpdateCaptureDependencies_v1(CUstream stream, CUgraphNode* dependencies,
                                              size_t count, unsigned flags) {
  update_capture(stream, dependencies, nullptr, count, flags);
  return CUDA_SUCCESS;
}

CUresult cuStreamUpdateCaptureDependencies_v2(CUstream stream, CUgraphNode* dependencies,
                                              const CUgraphEdgeData* data, size_t count,
                                              unsigned flags) {
  update_capture(stream, dependencies, data, count, flags);
  return CUDA_SUCCESS;
}

}  // namespace softwarp::api::driver
