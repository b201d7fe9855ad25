// Bugs that a friendly order, or zeros in fresh memory, would hide.
#include <algorithm>
#include <cmath>

#include "cases.cuh"

constexpr int kBlocks = 300;
constexpr int kThreads = 128;
constexpr int kCount = kBlocks * kThreads;

static bool all_are(const int* memory, size_t count, int value) {
  const std::vector<int> values = fetch(memory, count);
  return std::count(values.begin(), values.end(), value) == count;
}

// Global memory, so that poison plays no part.
template <bool kWaits>
__global__ void broadcast(int* out, int* cells) {
  if (threadIdx.x == 0) cells[blockIdx.x] = 5;
  if (kWaits) __syncthreads();
  out[thread_index()] = static_cast<volatile int*>(cells)[blockIdx.x];
}

CASE(missing_syncthreads) {
  int* out = zeros(kThreads);
  (cured ? broadcast<true> : broadcast<false>)<<<1, kThreads>>>(out, zeros(1));
  return all_are(out, kThreads, 5);
}

__global__ void extend(int* depths, int first) {
  depths[first + blockIdx.x + 1] = depths[first + blockIdx.x] + 1;
}

CASE(block_order) {
  int* depths = zeros(3);
  for (int first = 0; first < (cured ? 2 : 1); ++first) extend<<<cured ? 1 : 2, 1>>>(depths, first);
  return fetch(depths, 3)[2] == 2;
}

template <bool kAtomic>
__global__ void add_votes(int* total) {
  const int votes = __syncthreads_count(threadIdx.x % 2);
  if (threadIdx.x == 0 && kAtomic) atomicAdd(total, votes);
  if (threadIdx.x == 0 && !kAtomic) *total += votes;
}

CASE(lost_update) {
  int* total = zeros(1);
  (cured ? add_votes<true> : add_votes<false>)<<<kBlocks, kThreads>>>(total);
  return all_are(total, 1, kCount / 2);
}

// Only the last block has the bug, so what an earlier one has left behind would do.
__global__ void read_shared(int* out, bool clears) {
  __shared__ int cells[kThreads];
  if (clears || blockIdx.x != gridDim.x - 1) cells[threadIdx.x] = 0;
  __syncthreads();
  out[thread_index()] = cells[kThreads - 1 - threadIdx.x];
}

CASE(fresh_shared) {
  int* out = zeros(kCount);
  read_shared<<<kBlocks, kThreads>>>(out, cured);
  return all_are(out, kCount, 0);
}

__global__ void read_local(int* out, int filled) {
  int cells[64];
  for (int i = 0; i < filled; ++i) cells[i] = out[thread_index()];
  out[thread_index()] = cells[threadIdx.x % 64];
}

CASE(fresh_local) {
  int* out = zeros(kThreads);
  read_local<<<1, kThreads>>>(out, cured ? 64 : 63);
  return all_are(out, kThreads, 0);
}

/// True unless the memory is all NaN.
static bool has_number(void* memory, size_t bytes, bool clears) {
  if (clears) check(cudaMemset(memory, 0, bytes));
  const auto is_number = [](auto value) { return !std::isnan(value); };
  const auto floats = fetch(static_cast<float*>(memory), bytes / sizeof(float));
  const auto doubles = fetch(static_cast<double*>(memory), bytes / sizeof(double));
  return std::any_of(floats.begin(), floats.end(), is_number) ||
         std::any_of(doubles.begin(), doubles.end(), is_number);
}

CASE(fresh_device) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, 3 << 20));
  return has_number(memory, 3 << 20, cured);
}

CASE(fresh_managed) {
  void* memory = nullptr;
  check(cudaMallocManaged(&memory, 1000));
  return has_number(memory, 1000, cured);
}

CASE(reused_pool) {
  void* memory = nullptr;
  check(cudaMallocAsync(&memory, 4096, nullptr));
  check(cudaMemsetAsync(memory, 0, 4096));
  check(cudaFreeAsync(memory, nullptr));
  check(cudaMallocAsync(&memory, 4096, nullptr));
  return has_number(memory, 4096, cured);
}

__global__ void read_heap(int* out, bool clears) {
  auto* cell = static_cast<volatile int*>(malloc(sizeof(int)));
  if (clears) *cell = 0;
  *out = *cell;
}

CASE(fresh_heap) {
  int* out = zeros(1);
  read_heap<<<1, 1>>>(out, cured);
  return all_are(out, 1, 0);
}

CASE(early_host_read) {
  volatile int* word = pinned_zero();
  const cudaStream_t stream = new_stream();
  successor<<<1, 1, 0, stream>>>(word, zeros(1));
  if (cured) check(cudaStreamSynchronize(stream));
  return *word == 1;
}

CASE(early_host_write) {
  volatile int* word = pinned_zero();
  int* out = zeros(1);
  *word = 1;
  check(cudaMemcpyAsync(out, const_cast<int*>(word), sizeof(int), cudaMemcpyHostToDevice));
  if (cured) check(cudaDeviceSynchronize());
  *word = 2;
  return all_are(out, 1, 1);
}

CASE(wrong_stream) {
  volatile int* word = pinned_zero();
  int* cells = zeros(2);
  const cudaStream_t first = new_stream();
  const cudaStream_t second = new_stream();
  successor<<<1, 1, 0, first>>>(cells + 1, cells);
  successor<<<1, 1, 0, second>>>(word, cells);
  check(cudaStreamSynchronize(cured ? second : first));
  return *word == 1;
}

// The host waits for the producer first, which is the friendly order.
CASE(missing_event) {
  int* cells = zeros(3);
  const cudaStream_t producer = new_stream();
  const cudaStream_t consumer = new_stream();
  successor<<<1, 1, 0, producer>>>(cells + 1, cells);
  if (cured) order(producer, consumer);
  successor<<<1, 1, 0, consumer>>>(cells + 2, cells + 1);
  check(cudaStreamSynchronize(producer));
  check(cudaStreamSynchronize(consumer));
  return fetch(cells, 3)[2] == 2;
}

CASE(unawaited_upload) {
  int* cells = zeros(2);
  const int value = 4;
  const cudaStream_t producer = new_stream();
  const cudaStream_t consumer = new_stream();
  check(cudaMemcpyAsync(cells, &value, sizeof(int), cudaMemcpyHostToDevice, producer));
  if (cured) order(producer, consumer);
  successor<<<1, 1, 0, consumer>>>(cells + 1, cells);
  return fetch(cells, 2)[1] == 5;
}

CASE(missing_edge) {
  int* cells = zeros(3);
  const cudaStream_t origin = new_stream();
  const cudaStream_t branch = new_stream();
  check(cudaStreamBeginCapture(origin, cudaStreamCaptureModeGlobal));
  order(origin, branch);
  successor<<<1, 1, 0, origin>>>(cells + 1, cells);
  if (cured) order(origin, branch);
  successor<<<1, 1, 0, branch>>>(cells + 2, cells + 1);
  order(branch, origin);
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t instance = nullptr;
  check(cudaStreamEndCapture(origin, &graph));
  check(cudaGraphInstantiate(&instance, graph));
  check(cudaGraphLaunch(instance, origin));
  return fetch(cells, 3)[2] == 2;
}
