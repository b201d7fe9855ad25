// `host_access KIND` prints the address of such device memory, and touches it on the host.
#include <cuda.h>
#include <unistd.h>

#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>

namespace {

constexpr size_t kBytes = 400;

void require(bool condition, const char* what) {
  if (condition) return;
  std::fprintf(stderr, "failed: %s\n", what);
  std::exit(3);
}
#define OK(call) require((call) == 0, #call)

int* allocated(size_t bytes = kBytes) {
  int* memory = nullptr;
  OK(cudaMalloc(&memory, bytes));
  return memory;
}

int* pooled() {
  int* memory = nullptr;
  OK(cudaMallocAsync(&memory, kBytes, nullptr));
  OK(cudaDeviceSynchronize());
  return memory;
}

int* freed() {
  int* memory = allocated();
  OK(cudaFree(memory));
  return memory;
}

__device__ int table[kBytes / sizeof(int)] = {1, 2};

int* variable() {
  void* memory = nullptr;
  OK(cudaGetSymbolAddress(&memory, table));
  return static_cast<int*>(memory);
}

int* mapped() {
  constexpr size_t kGranule = 2 << 20;
  OK(cudaFree(nullptr));
  CUmemAllocationProp wish{};
  wish.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  wish.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  const CUmemAccessDesc access{wish.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUmemGenericAllocationHandle handle = 0;
  CUdeviceptr address = 0;
  OK(cuMemCreate(&handle, kGranule, &wish, 0));
  OK(cuMemAddressReserve(&address, kGranule, 0, 0, 0));
  OK(cuMemMap(address, kGranule, 0, handle, 0));
  OK(cuMemSetAccess(address, kGranule, &access, 1));
  return reinterpret_cast<int*>(address);
}

int* imported() {
  int handles[2];
  int alive[2];
  OK(pipe(handles));
  OK(pipe(alive));
  cudaIpcMemHandle_t handle{};
  if (fork() == 0) {
    close(alive[1]);
    OK(cudaIpcGetMemHandle(&handle, allocated()));
    require(write(handles[1], &handle, sizeof handle) == sizeof handle, "write");
    _exit(static_cast<int>(read(alive[0], &handle, 1)));  // When the parent has ended.
  }
  require(read(handles[0], &handle, sizeof handle) == sizeof handle, "read");
  void* memory = nullptr;
  OK(cudaIpcOpenMemHandle(&memory, handle, cudaIpcMemLazyEnablePeerAccess));
  return static_cast<int*>(memory);
}

void touch(volatile int* memory, bool writes) {
  std::printf("%p\n", const_cast<int*>(memory));
  std::fflush(stdout);
  if (writes) memory[1] = 1;       // <- writes
  std::printf("%d\n", memory[1]);  // <- reads
}

sigjmp_buf recovery;
void* volatile fault_address;

/// A handler from before the first allocation gets the fault, and may recover from it.
int recover() {
  struct sigaction action{};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int, siginfo_t* fault, void*) {
    fault_address = fault->si_addr;
    siglongjmp(recovery, 1);
  };
  OK(sigaction(SIGSEGV, &action, nullptr));
  int* const memory = allocated();
  if (sigsetjmp(recovery, 1) == 0) touch(memory, false);
  require(fault_address == memory + 1, "the handler gets the program's address");
  return cudaFree(memory);
}

__global__ void add_and_count(const int* const* inputs, int* sums, int* counts) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  const int value = inputs[blockIdx.x % 3][i] + inputs[i % 3][i];
  sums[i] = value;
  atomicAdd(&counts[value % 2], 1);
}

/// Each access goes now to one kind of memory and now to another, and the host uses two of them.
int mix_kinds() {
  constexpr int kBlocks = 96;
  constexpr int kCount = kBlocks * 128;
  int* kinds[3];
  int** inputs = nullptr;
  OK(cudaMallocManaged(&kinds[0], kCount * sizeof(int)));
  OK(cudaMallocHost(&kinds[1], kCount * sizeof(int)));
  kinds[2] = allocated(kCount * sizeof(int));
  for (int i = 0; i < kCount; ++i) kinds[0][i] = 3;
  OK(cudaMemcpy(kinds[2], kinds[0], kCount * sizeof(int), cudaMemcpyDefault));
  for (int i = 0; i < kCount; ++i) kinds[0][i] = 1, kinds[1][i] = 2;
  OK(cudaMallocManaged(&inputs, sizeof kinds));
  for (int k = 0; k < 3; ++k) inputs[k] = kinds[k];

  int* results[3];
  static int seen[kCount + 2];
  OK(cudaMallocManaged(&results[0], sizeof seen));
  OK(cudaMallocHost(&results[1], sizeof seen));
  results[2] = allocated(sizeof seen);
  for (int k = 0; k < 3; ++k) {
    int* const counts = results[(k + 1) % 3] + kCount;
    OK(cudaMemset(counts, 0, 2 * sizeof(int)));
    add_and_count<<<kBlocks, 128>>>(inputs, results[k], counts);
    OK(cudaMemcpy(seen, results[k], kCount * sizeof(int), cudaMemcpyDefault));
    OK(cudaMemcpy(seen + kCount, counts, 2 * sizeof(int), cudaMemcpyDefault));
    int odd = 0;
    for (int i = 0; i < kCount; ++i) {
      const int expected = i / 128 % 3 + i % 3 + 2;
      require(seen[i] == expected && (k == 2 || results[k][i] == expected), "a sum");
      odd += expected % 2;
    }
    require(seen[kCount] == kCount - odd && seen[kCount + 1] == odd, "the counts");
  }
  return 0;
}

}  // namespace

int main(int /*count*/, char** words) {
  const std::string kind = words[1];
  if (kind == "recover") return recover();
  if (kind == "mix") return mix_kinds();
  const std::map<std::string, int* (*)()> makers = {
      {"small", [] { return allocated(); }},
      {"large", [] { return allocated(8 << 20); }},
      {"pooled", pooled},
      {"variable", variable},
      {"freed", freed},
      {"mapped", mapped},
      {"imported", imported},
      {"null", [] { return allocated(), static_cast<int*>(nullptr); }},
  };
  touch(makers.at(kind)(), words[2] != nullptr);
}
