// Eight threads allocate, launch and free at once. `make sanitize` runs this under the sanitizers.

#include <cuda_runtime.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <thread>
#include <vector>

namespace {

constexpr int kThreads = 8;
constexpr int kRounds = 60;
constexpr int kBlock = 64;

void require(bool holds, int line) {
  if (holds) return;
  std::fprintf(stderr, "threads.cu:%d: failed (%s)\n", line, cudaGetErrorName(cudaGetLastError()));
  std::_Exit(1);
}

#define REQUIRE(condition) require(condition, __LINE__)
#define CUDA(call) REQUIRE((call) == cudaSuccess)

__device__ unsigned blocks_run;

/// Reverses each block's values and adds `offset`.
__global__ void mirror(int* values, int offset) {
  __shared__ int tile[kBlock];
  int* own = values + blockIdx.x * kBlock;
  tile[threadIdx.x] = own[threadIdx.x];
  __syncthreads();
  own[threadIdx.x] = tile[kBlock - 1 - threadIdx.x] + offset;
  if (threadIdx.x == 0) atomicAdd(&blocks_run, 1);
}

std::atomic<unsigned> blocks_launched{0};
std::atomic<int> host_calls{0};

enum class Memory { Device, Managed, Pinned, Pooled };

int* allocate(Memory kind, size_t bytes, cudaStream_t stream) {
  int* values = nullptr;
  switch (kind) {
    case Memory::Device: CUDA(cudaMalloc(&values, bytes)); break;
    case Memory::Managed: CUDA(cudaMallocManaged(&values, bytes)); break;
    case Memory::Pinned: CUDA(cudaMallocHost(&values, bytes)); break;
    case Memory::Pooled: CUDA(cudaMallocAsync(&values, bytes, stream)); break;
  }
  return values;
}

void release(Memory kind, int* values, cudaStream_t stream) {
  switch (kind) {
    case Memory::Pinned: CUDA(cudaFreeHost(values)); break;
    case Memory::Pooled: CUDA(cudaFreeAsync(values, stream)); break;
    default: CUDA(cudaFree(values));
  }
}

void launch_as_graph(int blocks, void** arguments, cudaStream_t stream) {
  const cudaKernelNodeParams kernel{
      reinterpret_cast<void*>(mirror), dim3(blocks), kBlock, 0, arguments, nullptr};
  cudaGraph_t graph = nullptr;
  cudaGraphNode_t node = nullptr;
  cudaGraphExec_t executable = nullptr;
  CUDA(cudaGraphCreate(&graph, 0));
  CUDA(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &kernel));
  CUDA(cudaGraphInstantiate(&executable, graph));
  CUDA(cudaGraphLaunch(executable, stream));
  CUDA(cudaGraphExecDestroy(executable));
  CUDA(cudaGraphDestroy(graph));
}

void run_round(std::mt19937& random) {
  cudaStream_t own = nullptr;
  cudaEvent_t done = nullptr;
  CUDA(cudaSetDevice(random() % 2));
  CUDA(cudaStreamCreateWithFlags(&own, random() % 2));
  CUDA(cudaEventCreate(&done));
  const cudaStream_t choices[] = {own, own, cudaStreamLegacy, cudaStreamPerThread};
  cudaStream_t stream = choices[random() % 4];

  const auto kind = static_cast<Memory>(random() % 4);
  const int blocks = 1 + random() % 12;
  int offset = random() % 1000;
  std::vector<int> input(blocks * kBlock);
  for (int& value : input) value = random() % 1000;
  std::vector<int> output(input.size());
  const size_t bytes = input.size() * sizeof(int);

  int* values = allocate(kind, bytes, stream);
  CUDA(cudaMemcpyAsync(values, input.data(), bytes, cudaMemcpyDefault, stream));
  void* arguments[] = {&values, &offset};
  if (random() % 4 == 0) {
    launch_as_graph(blocks, arguments, stream);
  } else {
    // Not <<<...>>>: the stub that nvcc writes for it races on a static variable of its own.
    CUDA(cudaLaunchKernel(mirror, blocks, kBlock, arguments, 0, stream));
  }
  blocks_launched += blocks;
  CUDA(cudaLaunchHostFunc(stream, [](void*) { ++host_calls; }, nullptr));
  CUDA(cudaEventRecord(done, stream));
  CUDA(cudaStreamWaitEvent(own, done));
  CUDA(cudaMemcpyAsync(output.data(), values, bytes, cudaMemcpyDefault, own));
  CUDA(cudaStreamSynchronize(own));
  release(kind, values, stream);
  CUDA(cudaEventDestroy(done));
  CUDA(cudaStreamDestroy(own));
  for (size_t i = 0; i < input.size(); ++i) REQUIRE(output[i] == input[i ^ (kBlock - 1)] + offset);
}

}  // namespace

// Nothing is set up beforehand, so the threads also race to initialise and to load the kernel.
int main() {
  std::vector<std::thread> threads;
  threads.reserve(kThreads);
  for (int seed = 0; seed < kThreads; ++seed) {
    threads.emplace_back([seed] {
      std::mt19937 random(seed);
      for (int round = 0; round < kRounds; ++round) run_round(random);
    });
  }
  for (std::thread& thread : threads) thread.join();

  unsigned total = 0;
  for (const int device : {0, 1}) {
    unsigned count = 0;
    CUDA(cudaSetDevice(device));
    CUDA(cudaMemcpyFromSymbol(&count, blocks_run, sizeof count));
    CUDA(cudaDeviceReset());
    total += count;
  }
  REQUIRE(total == blocks_launched && host_calls == kThreads * kRounds);
  std::printf("%d threads: %d rounds gave the right values\n", kThreads, kThreads * kRounds);
}
