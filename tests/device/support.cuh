#pragma once

// What the cases of this folder share. They use nothing but CUDA's public APIs.

#include <cuda.h>
#include <cuda_runtime.h>
#include <unistd.h>

#include <atomic>

#include "../programs/check.cuh"

inline void expect_code(int actual, int expected, const char* call, const char* file, int line) {
  if (actual != expected) std::fprintf(stderr, "got code %d instead of %d\n", actual, expected);
  expect(actual == expected, call, file, line);
}

#define RETURNS(code, call) expect_code(call, code, #call, __FILE__, __LINE__)
#define DRIVER(call) RETURNS(CUDA_SUCCESS, call)

/// Zeroed pinned memory, which the host can look at without waiting for any stream.
template <class T = int>
T* pinned(size_t count = 1) {
  T* values = nullptr;
  CUDA(cudaMallocHost(&values, count * sizeof(T)));
  for (size_t i = 0; i < count; ++i) values[i] = T();
  return values;
}

inline cudaStream_t new_stream(unsigned flags = cudaStreamDefault) {
  cudaStream_t stream = nullptr;
  CUDA(cudaStreamCreateWithFlags(&stream, flags));
  return stream;
}

inline cudaEvent_t new_event(unsigned flags = cudaEventDefault) {
  cudaEvent_t event = nullptr;
  CUDA(cudaEventCreateWithFlags(&event, flags));
  return event;
}

inline cudaGraph_t new_graph() {
  cudaGraph_t graph = nullptr;
  CUDA(cudaGraphCreate(&graph, 0));
  return graph;
}

inline cudaGraphExec_t instantiate(cudaGraph_t graph, unsigned long long flags = 0) {
  cudaGraphExec_t executable = nullptr;
  CUDA(cudaGraphInstantiate(&executable, graph, flags));
  return executable;
}

inline void run_graph(cudaGraphExec_t executable) {
  CUDA(cudaGraphLaunch(executable, nullptr));
  CUDA(cudaStreamSynchronize(nullptr));
}

inline std::vector<cudaGraphNode_t> nodes_of(cudaGraph_t graph) {
  size_t count = 0;
  CUDA(cudaGraphGetNodes(graph, nullptr, &count));
  std::vector<cudaGraphNode_t> nodes(count);
  if (count != 0) CUDA(cudaGraphGetNodes(graph, nodes.data(), &count));
  return nodes;
}

/// The graph of what `record` gives to a capturing stream.
template <class Record>
cudaGraph_t captured(Record record) {
  cudaStream_t stream = new_stream();
  CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  record(stream);
  cudaGraph_t graph = nullptr;
  CUDA(cudaStreamEndCapture(stream, &graph));
  CUDA(cudaStreamDestroy(stream));
  return graph;
}

/// Holds a stream up until open(), which first leaves time for work that wrongly does not wait.
class Gate {
 public:
  explicit Gate(cudaStream_t stream) { CUDA(cudaLaunchHostFunc(stream, block, opened_)); }

  void open() const {
    usleep(20000);
    *opened_ = true;
  }

 private:
  static void block(void* opened) {
    while (!*static_cast<std::atomic<bool>*>(opened)) usleep(200);
  }

  std::atomic<bool>* opened_ = new std::atomic<bool>(false);  // The stream may outlive the gate.
};

#ifdef __CUDACC__
namespace {

/// The digits of `*number` tell in which order these ran.
[[maybe_unused]] __global__ void append(int* number, int digit) { *number = *number * 10 + digit; }

[[maybe_unused]] __global__ void spin_until_set(const volatile int* flag) {
  while (*flag == 0) {
  }
}

/// Gives `place` the next number from `clock`, starting at 1.
[[maybe_unused]] __global__ void stamp(int* clock, int* place) { *place = atomicAdd(clock, 1) + 1; }

}  // namespace
#endif

/// The PTX of fill(unsigned* out, unsigned base), which stores base + offset + its global index.
inline constexpr const char* kFillPtx = R"(
.version 7.0
.target sm_75
.address_size 64
.visible .global .align 4 .u32 offset = 100;
.visible .entry fill(.param .u64 out, .param .u32 base) {
  .reg .u32 %r<7>;
  .reg .u64 %p<3>;
  ld.param.u64 %p0, [out];
  ld.param.u32 %r0, [base];
  ld.global.u32 %r1, [offset];
  mov.u32 %r2, %ctaid.x;
  mov.u32 %r3, %ntid.x;
  mov.u32 %r4, %tid.x;
  mad.lo.u32 %r5, %r2, %r3, %r4;
  add.u32 %r6, %r0, %r1;
  add.u32 %r6, %r6, %r5;
  mad.wide.u32 %p1, %r5, 4, %p0;
  st.u32 [%p1], %r6;
  ret;
}
)";
