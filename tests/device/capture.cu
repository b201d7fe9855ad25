#include <thread>

#include "support.cuh"

namespace {

cudaStream_t capturing_stream(cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal,
                              unsigned flags = cudaStreamDefault) {
  cudaStream_t stream = new_stream(flags);
  CUDA(cudaStreamBeginCapture(stream, mode));
  return stream;
}

cudaStreamCaptureStatus status_of(cudaStream_t stream) {
  cudaStreamCaptureStatus status{};
  CUDA(cudaStreamIsCapturing(stream, &status));
  return status;
}

cudaError_t end(cudaStream_t stream) {
  cudaGraph_t graph = nullptr;
  const cudaError_t status = cudaStreamEndCapture(stream, &graph);
  EXPECT((graph != nullptr) == (status == cudaSuccess));
  return status;
}

void follow(cudaStream_t stream, cudaStream_t leader) {
  cudaEvent_t event = new_event();
  CUDA(cudaEventRecord(event, leader));
  CUDA(cudaStreamWaitEvent(stream, event));
}

/// `call` on a capturing stream must return `code` and spoil the capture, but not the stream.
template <class Call>
void expect_invalidation(cudaError_t code, Call call) {
  int* order = pinned();
  cudaStream_t stream = capturing_stream();
  append<<<1, 1, 0, stream>>>(order, 1);
  RETURNS(code, call(stream));
  EXPECT(status_of(stream) == cudaStreamCaptureStatusInvalidated);
  append<<<1, 1, 0, stream>>>(order, 2);
  RETURNS(cudaErrorStreamCaptureInvalidated, cudaGetLastError());
  RETURNS(cudaErrorStreamCaptureInvalidated, end(stream));
  append<<<1, 1, 0, stream>>>(order, 3);
  CUDA(cudaDeviceSynchronize());
  EXPECT(*order == 3);
}

cudaError_t allocate() {
  void* memory = nullptr;
  return cudaMalloc(&memory, 4);
}

}  // namespace

CASE(captured_work_runs_at_each_launch_and_not_before) {
  int* input = pinned();
  int* output = pinned(2);
  const DeviceArray<int> number(2);
  cudaGraph_t graph = captured([&](cudaStream_t stream) {
    EXPECT(status_of(stream) == cudaStreamCaptureStatusActive);
    CUDA(cudaMemsetAsync(number.data(), 1, 8, stream));
    CUDA(cudaMemcpyAsync(number.data(), input, 4, cudaMemcpyDefault, stream));
    append<<<1, 1, 0, stream>>>(number.data(), 7);
    CUDA(cudaMemcpyAsync(output, number.data(), 8, cudaMemcpyDefault, stream));
    CUDA(cudaLaunchHostFunc(stream, [](void* value) { *static_cast<int*>(value) *= -1; }, output));
  });
  CUDA(cudaDeviceSynchronize());
  EXPECT(output[0] == 0 && nodes_of(graph).size() == 5);
  cudaGraphExec_t executable = instantiate(graph);
  CUDA(cudaGraphDestroy(graph));
  for (const int value : {4, 52}) {
    *input = value;
    run_graph(executable);
    EXPECT(output[0] == -(value * 10 + 7) && output[1] == 0x01010101);
  }
}

CASE(events_fork_and_join_a_capture) {
  int* clock = pinned();
  int* stamps = pinned(4);
  cudaStream_t side = new_stream();
  cudaGraph_t graph = captured([&](cudaStream_t stream) {
    stamp<<<1, 1, 0, stream>>>(clock, stamps);
    follow(side, stream);
    unsigned long long ids[2] = {};
    cudaStreamCaptureStatus status{};
    CUDA(cudaStreamGetCaptureInfo(stream, &status, &ids[0]));
    CUDA(cudaStreamGetCaptureInfo(side, &status, &ids[1]));
    EXPECT(status == cudaStreamCaptureStatusActive && ids[0] == ids[1]);
    stamp<<<1, 1, 0, side>>>(clock, stamps + 1);
    stamp<<<1, 1, 0, stream>>>(clock, stamps + 2);
    follow(stream, side);
    stamp<<<1, 1, 0, stream>>>(clock, stamps + 3);
  });
  EXPECT(status_of(side) == cudaStreamCaptureStatusNone);
  const auto nodes = nodes_of(graph);
  const auto dependencies = tabulate(4, [&](int i) {
    size_t count = 0;
    CUDA(cudaGraphNodeGetDependencies(nodes[i], nullptr, nullptr, &count));
    return count;
  });
  EXPECT((dependencies == std::vector<size_t>{0, 1, 1, 2}));
  run_graph(instantiate(graph));
  EXPECT(stamps[0] == 1 && stamps[1] + stamps[2] == 5 && stamps[3] == 4);
}

CASE(calls_that_cannot_be_captured_invalidate_the_capture) {
  constexpr auto kUnsupported = cudaErrorStreamCaptureUnsupported;
  expect_invalidation(kUnsupported, cudaStreamSynchronize);
  expect_invalidation(kUnsupported, cudaStreamQuery);
  expect_invalidation(kUnsupported, [](cudaStream_t) { return cudaDeviceSynchronize(); });
  expect_invalidation(kUnsupported, [](cudaStream_t) { return allocate(); });
  expect_invalidation(kUnsupported, [](cudaStream_t stream) {
    return cudaStreamAddCallback(stream, [](cudaStream_t, cudaError_t, void*) {}, nullptr, 0);
  });
  cudaEvent_t event = new_event();
  expect_invalidation(cudaErrorStreamCaptureImplicit,
                      [&](cudaStream_t) { return cudaEventRecord(event, cudaStreamLegacy); });
  CUDA(cudaEventRecord(event));
  expect_invalidation(cudaErrorStreamCaptureIsolation,
                      [&](cudaStream_t stream) { return cudaStreamWaitEvent(stream, event); });
  expect_invalidation(cudaErrorCapturedEvent, [&](cudaStream_t stream) {
    CUDA(cudaEventRecord(event, stream));
    return cudaEventQuery(event);
  });
}

CASE(a_capture_must_end_where_it_began_with_all_streams_joined) {
  int* order = pinned();
  cudaStream_t side = new_stream();
  RETURNS(cudaErrorIllegalState, end(side));
  RETURNS(cudaErrorStreamCaptureUnsupported,
          cudaStreamBeginCapture(cudaStreamLegacy, cudaStreamCaptureModeGlobal));

  cudaStream_t stream = capturing_stream();
  RETURNS(cudaErrorIllegalState, cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  follow(side, stream);
  append<<<1, 1, 0, side>>>(order, 1);
  RETURNS(cudaErrorStreamCaptureUnjoined, end(stream));

  stream = capturing_stream();
  follow(side, stream);
  RETURNS(cudaErrorStreamCaptureUnmatched, end(side));
  RETURNS(cudaErrorStreamCaptureInvalidated, end(stream));

  stream = capturing_stream();
  std::thread([&] { RETURNS(cudaErrorStreamCaptureWrongThread, end(stream)); }).join();
  cudaEvent_t event = new_event();
  CUDA(cudaEventRecord(event, stream));
  RETURNS(cudaErrorStreamCaptureMerge, cudaStreamWaitEvent(capturing_stream(), event));
}

CASE(the_capture_mode_decides_who_may_allocate) {
  const auto attempt = [](cudaStreamCaptureMode capture, bool other_thread,
                          cudaStreamCaptureMode thread_mode = cudaStreamCaptureModeGlobal) {
    cudaStream_t stream = capturing_stream(capture);
    cudaError_t status = cudaErrorUnknown;
    const auto call = [&] {
      CUDA(cudaThreadExchangeStreamCaptureMode(&thread_mode));
      status = allocate();
      CUDA(cudaThreadExchangeStreamCaptureMode(&thread_mode));
    };
    other_thread ? std::thread(call).join() : call();
    RETURNS(status == cudaSuccess ? cudaSuccess : cudaErrorStreamCaptureInvalidated, end(stream));
    return status == cudaSuccess;
  };
  constexpr auto kGlobal = cudaStreamCaptureModeGlobal;
  constexpr auto kLocal = cudaStreamCaptureModeThreadLocal;
  constexpr auto kRelaxed = cudaStreamCaptureModeRelaxed;
  EXPECT(!attempt(kGlobal, false) && !attempt(kGlobal, true) && !attempt(kLocal, false));
  EXPECT(attempt(kLocal, true) && attempt(kRelaxed, false) && attempt(kRelaxed, true));
  EXPECT(attempt(kGlobal, true, kLocal) && attempt(kGlobal, false, kRelaxed));
}

CASE(the_legacy_stream_works_beside_a_capturing_non_blocking_stream) {
  int* order = pinned();
  cudaStream_t stream = capturing_stream(cudaStreamCaptureModeGlobal, cudaStreamNonBlocking);
  append<<<1, 1, 0, stream>>>(order, 1);
  append<<<1, 1>>>(order, 2);
  CUDA(end(stream));
  CUDA(cudaDeviceSynchronize());
  EXPECT(*order == 2);
}

CASE(destroying_a_capturing_stream_ends_the_capture) {
  CUDA(cudaStreamDestroy(capturing_stream()));
  RETURNS(cudaSuccess, allocate());
}

CASE(external_events_tie_a_graph_to_other_streams) {
  int* order = pinned();
  cudaEvent_t before = new_event();
  cudaEvent_t after = new_event();
  cudaGraphExec_t executable = instantiate(captured([&](cudaStream_t stream) {
    CUDA(cudaStreamWaitEvent(stream, before, cudaEventWaitExternal));
    append<<<1, 1, 0, stream>>>(order, 2);
    CUDA(cudaEventRecordWithFlags(after, stream, cudaEventRecordExternal));
  }));
  cudaStream_t producer = new_stream();
  const Gate gate(producer);
  append<<<1, 1, 0, producer>>>(order, 1);
  CUDA(cudaEventRecord(before, producer));
  CUDA(cudaGraphLaunch(executable, new_stream()));
  RETURNS(cudaErrorNotReady, cudaEventQuery(after));
  gate.open();
  CUDA(cudaEventSynchronize(after));
  EXPECT(*order == 12);
}

CASE(a_capture_extends_a_graph_and_takes_nodes_added_by_hand) {
  int* order = pinned();
  cudaGraph_t graph = captured([&](cudaStream_t stream) { append<<<1, 1, 0, stream>>>(order, 1); });
  cudaGraph_t child = captured([&](cudaStream_t stream) { append<<<1, 1, 0, stream>>>(order, 3); });
  cudaStream_t stream = new_stream();
  CUDA(cudaStreamBeginCaptureToGraph(stream, graph, nodes_of(graph).data(), nullptr, 1,
                                     cudaStreamCaptureModeGlobal));
  append<<<1, 1, 0, stream>>>(order, 2);
  cudaStreamCaptureStatus status{};
  cudaGraph_t growing = nullptr;
  const cudaGraphNode_t* last = nullptr;
  size_t count = 0;
  CUDA(cudaStreamGetCaptureInfo(stream, &status, nullptr, &growing, &last, nullptr, &count));
  EXPECT(growing == graph && count == 1);
  cudaGraphNode_t added = nullptr;
  CUDA(cudaGraphAddChildGraphNode(&added, graph, last, count, child));
  CUDA(cudaStreamUpdateCaptureDependencies(stream, &added, nullptr, 1,
                                           cudaStreamSetCaptureDependencies));
  append<<<1, 1, 0, stream>>>(order, 4);
  CUDA(end(stream));
  CUDA(cudaGraphGetEdges(graph, nullptr, nullptr, nullptr, &count));
  run_graph(instantiate(graph));
  EXPECT(*order == 1234 && count == 3);
}

CASE(a_captured_allocation_lives_from_each_launch_to_its_free) {
  int* result = pinned();
  int* scratch = nullptr;
  const auto record = [&](cudaStream_t stream) {
    CUDA(cudaMallocAsync(&scratch, 4, stream));
    CUDA(cudaMemcpyAsync(scratch, result, 4, cudaMemcpyDefault, stream));
    append<<<1, 1, 0, stream>>>(scratch, 5);
    CUDA(cudaMemcpyAsync(result, scratch, 4, cudaMemcpyDefault, stream));
  };
  cudaGraphExec_t tidy = instantiate(captured([&](cudaStream_t stream) {
    record(stream);
    CUDA(cudaFreeAsync(scratch, stream));
  }));
  run_graph(tidy);
  run_graph(tidy);
  EXPECT(*result == 55);

  cudaGraph_t graph = captured(record);
  cudaGraphExec_t leaky = instantiate(graph);
  run_graph(leaky);
  RETURNS(cudaErrorInvalidValue, cudaGraphLaunch(leaky, nullptr));
  CUDA(cudaFree(scratch));
  CUDA(cudaGraphExecDestroy(leaky));
  cudaGraphExec_t freeing = instantiate(graph, cudaGraphInstantiateFlagAutoFreeOnLaunch);
  run_graph(freeing);
  run_graph(freeing);
  EXPECT(*result == 55555);
}
