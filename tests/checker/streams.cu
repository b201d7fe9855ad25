// Pairs whose bug lies between streams, a graph's nodes and the host.

#include <atomic>
#include <thread>

#include "pairs.cuh"

constexpr int kCount = 2048;
constexpr size_t kBytes = kCount * sizeof(int);

__global__ void produce(int* out, int step = 1) {
  const unsigned i = (blockIdx.x * blockDim.x + threadIdx.x) * step;
  // vv no_event_wait, stale_event, no_graph_edge, interleaved, allocated_elsewhere: stream-race
  // vv seen_by_a_watchdog: stream-race
  // vv managed_too_early: host-race
  if (i < kCount) out[i] = 7;
}

__global__ void consume(int* out, const int* in) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  // vv no_event_wait, stale_event, no_graph_edge, overwritten_input: stream-race
  // vv seen_by_a_watchdog: stream-race
  // vv freed_elsewhere: use-after-free
  out[i] = in[i] + 1;
}

struct Setting {
  DeviceArray<int> first{kCount};
  DeviceArray<int> second{kCount};
  cudaStream_t one = non_blocking_stream();
  cudaStream_t other = non_blocking_stream();
  cudaEvent_t event = nullptr;

  Setting() { CUDA(cudaEventCreate(&event)); }
  void order(cudaStream_t earlier, cudaStream_t later) const {
    CUDA(cudaEventRecord(event, earlier));
    CUDA(cudaStreamWaitEvent(later, event));
  }
  void expect_second(bool cured, int value) const {
    CUDA(cudaDeviceSynchronize());
    expect_result(cured, second, std::vector(kCount, value));
  }
};

PAIR(no_event_wait) {
  const Setting s;
  produce<<<8, 256, 0, s.one>>>(s.first.data());  // <- no_event_wait: stream-race
  if (cured) s.order(s.one, s.other);
  // vv no_event_wait: stream-race
  consume<<<8, 256, 0, s.other>>>(s.second.data(), s.first.data());
  s.expect_second(cured, 8);
}

/// It asks once. Another thread asks a few times, long after the work has ended, or asks until it
/// is told so.
PAIR(seen_by_a_watchdog) {
  const Setting s;
  produce<<<8, 256, 0, s.one>>>(s.first.data());
  CUDA(cudaEventRecord(s.event, s.one));
  cudaEventQuery(s.event);
  std::thread([&] {
    for (int i = 0; (cured || i < 5) && cudaEventQuery(s.event) == cudaErrorNotReady; ++i)
      std::this_thread::sleep_for(std::chrono::milliseconds(cured ? 0 : 10));
  }).join();
  consume<<<8, 256, 0, s.other>>>(s.second.data(), s.first.data());
  s.expect_second(cured, 8);
}

PAIR(stale_event) {
  const Setting s;
  if (!cured) CUDA(cudaEventRecord(s.event, s.one));
  produce<<<8, 256, 0, s.one>>>(s.first.data());
  if (cured) CUDA(cudaEventRecord(s.event, s.one));
  CUDA(cudaEventSynchronize(s.event));
  consume<<<8, 256, 0, s.other>>>(s.second.data(), s.first.data());
  s.expect_second(cured, 8);
}

/// The cure is a blocking stream, which the default stream waits for.
PAIR(overwritten_input) {
  Setting s;
  if (cured) CUDA(cudaStreamCreate(&s.one));
  consume<<<8, 256, 0, s.one>>>(s.second.data(), s.first.data());
  cudaMemset(s.first.data() + kCount - 1, 1, 1);  // <- overwritten_input: stream-race
  s.expect_second(cured, 1);
}

/// Neighbouring words are no race.
PAIR(interleaved) {
  const Setting s;
  produce<<<4, 256, 0, s.one>>>(s.second.data(), 2);
  produce<<<4, cured ? 256 : 128, 0, s.other>>>(s.second.data() + 1, cured ? 2 : 3);
  s.expect_second(cured, 7);
}

PAIR(no_graph_edge) {
  const Setting s;
  CUDA(cudaStreamBeginCapture(s.one, cudaStreamCaptureModeGlobal));
  s.order(s.one, s.other);
  produce<<<8, 256, 0, s.one>>>(s.first.data());
  if (cured) s.order(s.one, s.other);
  consume<<<8, 256, 0, s.other>>>(s.second.data(), s.first.data());
  s.order(s.other, s.one);
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t instance = nullptr;
  CUDA(cudaStreamEndCapture(s.one, &graph));
  CUDA(cudaGraphInstantiate(&instance, graph));
  for (int i = 0; i < 2; ++i) CUDA(cudaGraphLaunch(instance, s.one));
  s.expect_second(cured, 8);
}

PAIR(freed_elsewhere) {
  const Setting s;
  int* block = nullptr;
  CUDA(cudaMallocAsync(&block, kBytes, s.one));
  CUDA(cudaMemsetAsync(block, 0, kBytes, s.one));
  s.order(s.one, s.other);
  consume<<<8, 256, 0, s.other>>>(s.second.data(), block);
  if (cured) s.order(s.other, s.one);
  cudaFreeAsync(block, s.one);  // <- freed_elsewhere: use-after-free
  cudaDeviceSynchronize();
  if (cured) s.expect_second(true, 1);
}

PAIR(allocated_elsewhere) {
  const Setting s;
  int* block = nullptr;
  cudaMallocAsync(&block, kBytes, s.one);  // <- allocated_elsewhere: stream-race
  if (cured) s.order(s.one, s.other);
  produce<<<8, 256, 0, s.other>>>(block);
  CUDA(cudaDeviceSynchronize());
  CUDA(cudaFreeAsync(block, s.one));
}

int* pinned() {
  int* memory = nullptr;
  CUDA(cudaMallocHost(&memory, kBytes));
  for (int i = 0; i < kCount; ++i) memory[i] = 3;
  return memory;
}

PAIR(pinned_read_too_early) {
  const Setting s;
  int* host = pinned();
  // vv pinned_read_too_early: host-race
  cudaMemcpyAsync(host, s.first.data(), kBytes, cudaMemcpyDeviceToHost, s.one);
  while (cured && cudaStreamQuery(s.one) == cudaErrorNotReady) {
  }
  const int last = host[kCount - 1];  // <- pinned_read_too_early: host-race
  EXPECT(!cured || last == 0);
  CUDA(cudaFreeHost(host));
}

/// The host may read the source, and write the half that is not being copied.
PAIR(pinned_reused_too_early) {
  const Setting s;
  int* host = pinned();
  // vv pinned_reused_too_early: host-race
  cudaMemcpyAsync(s.first.data(), host, kBytes / 2, cudaMemcpyHostToDevice, s.one);
  host[kCount / 2] = host[0];
  host[cured ? kCount - 1 : 5] = 4;  // <- pinned_reused_too_early: host-race
  CUDA(cudaFreeHost(host));
}

PAIR(managed_too_early) {
  int* managed = nullptr;
  CUDA(cudaMallocManaged(&managed, kBytes));
  produce<<<8, 256>>>(managed);
  if (cured) CUDA(cudaDeviceSynchronize());
  const int value = managed[9];  // <- managed_too_early: host-race
  EXPECT(!cured || value == 7);
  CUDA(cudaFree(managed));
}

/// The cure waits for a host function that comes after the copy.
PAIR(callback_too_early) {
  const Setting s;
  int* host = pinned();
  std::atomic<bool> done = false;
  const auto signal = [&] {
    CUDA(cudaLaunchHostFunc(
        s.one, [](void* flag) { *static_cast<std::atomic<bool>*>(flag) = true; }, &done));
  };
  if (!cured) signal();
  // vv callback_too_early: host-race
  cudaMemcpyAsync(host, s.first.data(), kBytes, cudaMemcpyDeviceToHost, s.one);
  if (cured) signal();
  while (!done) {
  }
  const int first = host[0];  // <- callback_too_early: host-race
  EXPECT(!cured || first == 0);
  CUDA(cudaFreeHost(host));
}

__global__ void report_to_host(int* data, volatile int* flag, bool cured) {
  *data = 7;  // <- flag_without_fence: host-race
  if (cured) __threadfence_system();
  *flag = 1;
}
PAIR(flag_without_fence) {
  int* data = pinned();
  volatile int* flag = pinned();
  report_to_host<<<1, 1>>>(data, flag, cured);
  while (*flag != 1) {
  }
  const int value = *data;  // <- flag_without_fence: host-race
  EXPECT(!cured || value == 7);
  CUDA(cudaFreeHost(data));
  CUDA(cudaFreeHost(const_cast<int*>(flag)));
}

int main(int argc, char** argv) { return run_case(argc, argv); }
