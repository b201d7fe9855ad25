// Right programs that wait in ways which another order, or work that is held back, could deadlock.
#include <cooperative_groups.h>
#include <cuda.h>
#include <sys/resource.h>

#include "cases.cuh"

__global__ void count_predecessors(volatile int* counts) {
  if (threadIdx.x != 0) return;
  int before = 0;
  while (blockIdx.x != 0 && (before = counts[blockIdx.x - 1]) == 0) {
  }
  counts[blockIdx.x] = before + 1;
}

// Far more blocks than a card holds at once.
CASE(look_back) {
  constexpr int kBlocks = 5000;
  int* counts = zeros(kBlocks);
  count_predecessors<<<kBlocks, 1024>>>(counts);
  return fetch(counts, kBlocks).back() == kBlocks;
}

__global__ void add_under_lock(int* lock, int* total, volatile int* attempts) {
  // The stores look like progress.
  for (int i = 0; atomicCAS(lock, 0, 1) != 0; ++i) attempts[thread_index()] = i;
  __threadfence();
  *total += 1;
  __threadfence();
  atomicExch(lock, 0);
}

CASE(spin_lock) {
  int* total = zeros(1);
  add_under_lock<<<6, 64>>>(zeros(1), total, zeros(6 * 64));
  return fetch(total, 1)[0] == 6 * 64;
}

__global__ void rotate(int* cells) {
  for (int round = 0; round < 3; ++round) {
    const int next = cells[(thread_index() + 64) % (gridDim.x * blockDim.x)];
    cooperative_groups::this_grid().sync();
    cells[thread_index()] = next + 1;
    cooperative_groups::this_grid().sync();
  }
}

CASE(grid_barrier) {
  int* cells = zeros(100 * 64);
  void* arguments[] = {&cells};
  check(cudaLaunchCooperativeKernel(reinterpret_cast<void*>(rotate), 100, 64, arguments));
  return fetch(cells, 100 * 64) == std::vector(100 * 64, 3);
}

CASE(polled_stream) {
  volatile int* word = pinned_zero();
  const cudaStream_t stream = new_stream();
  successor<<<1, 1, 0, stream>>>(word, zeros(1));
  while (cudaStreamQuery(stream) == cudaErrorNotReady) {
  }
  return *word == 1;
}

CASE(polled_event) {
  volatile int* word = pinned_zero();
  cudaEvent_t event = nullptr;
  check(cudaEventCreate(&event));
  successor<<<1, 1>>>(word, zeros(1));
  check(cudaEventRecord(event));
  while (cudaEventQuery(event) == cudaErrorNotReady) {
  }
  return *word == 1;
}

__global__ void await(const volatile int* flag) {
  while (*flag == 0) {
  }
}

// The signal is older than the wait, so the unfriendly order starts with the wait.
CASE(kernel_awaits_kernel) {
  int* cells = zeros(2);
  successor<<<1, 1, 0, new_stream()>>>(cells + 1, cells);
  const cudaStream_t stream = new_stream();
  await<<<1, 1, 0, stream>>>(cells + 1);
  check(cudaStreamSynchronize(stream));
  return fetch(cells, 2)[1] == 1;
}

CASE(stream_awaits_value) {
  decltype(&cuStreamWaitValue32) wait_value = nullptr;
  check(cudaGetDriverEntryPointByVersion(
      "cuStreamWaitValue32", reinterpret_cast<void**>(&wait_value), 12000, cudaEnableDefault));
  int* cells = zeros(3);
  successor<<<1, 1, 0, new_stream()>>>(cells + 1, cells);
  const cudaStream_t stream = new_stream();
  wait_value(stream, reinterpret_cast<CUdeviceptr>(cells + 1), 1, CU_STREAM_WAIT_VALUE_EQ);
  successor<<<1, 1, 0, stream>>>(cells + 2, cells + 1);
  return fetch(cells, 3)[2] == 2;
}

CASE(host_function_awaits_kernel) {
  volatile int* word = pinned_zero();
  successor<<<1, 1, 0, new_stream()>>>(word, zeros(1));
  const auto spin = [](void* flag) {
    while (*static_cast<volatile int*>(flag) == 0) {
    }
  };
  const cudaStream_t stream = new_stream();
  check(cudaLaunchHostFunc(stream, spin, const_cast<int*>(word)));
  check(cudaStreamSynchronize(stream));
  return *word == 1;
}

CASE(deep_queue) {
  int* cell = zeros(1);
  for (int i = 0; i < 10000; ++i) successor<<<1, 1>>>(cell, cell);
  return fetch(cell, 1)[0] == 10000;
}

// Poison must not reach a pool's block while earlier work still uses it.
CASE(pool_in_flight) {
  int* out = zeros(3);
  for (int i = 0; i < 3; ++i) {
    int* cell = nullptr;
    check(cudaMallocAsync(&cell, sizeof(int), nullptr));
    check(cudaMemsetAsync(cell, 0, sizeof(int)));
    if (i == 0) check(cudaDeviceSynchronize());
    successor<<<1, 1>>>(out + i, cell);
    check(cudaFreeAsync(cell, nullptr));
  }
  return fetch(out, 3) == std::vector(3, 1);
}

CASE(huge_allocation) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, size_t{30} << 30));
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss < 1 << 20;  // In KiB.
}

// At half a second each, these rounds would outlast the test's time limit.
CASE(polled_memory) {
  volatile int* word = pinned_zero();
  int* cell = zeros(1);
  for (int round = 1; round <= 200; ++round) {
    successor<<<1, 1>>>(word, cell);
    successor<<<1, 1>>>(cell, cell);
    while (*word != round) {
    }
  }
  return fetch(cell, 1)[0] == 200;
}
