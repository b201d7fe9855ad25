// CUDA C++'s features inside kernels.

#include <cassert>

#include "check.cuh"

constexpr int kThreads = 100;

// The host's printf is the reference for the device's.
__host__ __device__ void print_formats(int n, const char* text) {
  printf("plain, 100%%\n");
  printf("%d %i %u %o %x %X %c\n", -n, n, -n, n, 255 * n, 255 * n, 'a' + n);
  printf("[%5d] [%-5d] [%05d] [%+d] [% d] [%#x] [%.4d]\n", n, n, -n, n, n, n, n);
  printf("%hd %hu %ld %lld %llu %llx\n", static_cast<short>(-n), static_cast<unsigned short>(-n),
         -(1L << 40) * n, -(1LL << 50) * n, ~0ULL - n, ~0ULL - n);
  printf("%f %.2f %10.3e %E %g %G %a\n", n / 3.0F, n / 3.0, n * 1e20, n * 1e-20, n * 1e-5, n * 1e30,
         n / 4.0);
  printf("%c %f %d %lld %d\n", 'x', 0.5 * n, n, 1LL * n, n);
  printf("[%s] [%12s] [%-12s] [%.3s] [%s]\n", text, text, text, text, "%d stays text");
  printf("[%*d] %p\n", n, n, reinterpret_cast<void*>(4096L * n));
}

__global__ void print_on_device(int n) {
  char text[] = "on a stack";
  text[n] = 'A';
  print_formats(n, text);
}

__global__ void print_positions() {
  if (threadIdx.x % 2 == 1) printf("block %d thread %d\n", blockIdx.x, threadIdx.x);
}

CASE(printf_formats) {
  print_on_device<<<1, 1>>>(7);
  EXPECT(cudaDeviceSynchronize() == cudaSuccess);
  printf("host:\n");
  print_formats(7, "on a stAck");
}

CASE(printf_from_many_threads) {
  print_positions<<<3, 40>>>();
  EXPECT(cudaDeviceSynchronize() == cudaSuccess);
}

__global__ void insist(int forbidden) {
  assert(blockIdx.x * blockDim.x + threadIdx.x != forbidden);
}

CASE(assert_stops_the_kernel) {
  insist<<<2, 40>>>(-1);
  EXPECT(cudaDeviceSynchronize() == cudaSuccess);
  insist<<<2, 40>>>(75);
  EXPECT(cudaDeviceSynchronize() == cudaErrorAssert);
  void* pointer = nullptr;
  EXPECT(cudaMalloc(&pointer, 1) == cudaErrorAssert);
}

struct Node {
  Node* next;
  int value;
};

__global__ void build_lists(Node** heads) {
  for (int i = 1; i <= threadIdx.x % 10; ++i) heads[threadIdx.x] = new Node{heads[threadIdx.x], i};
}

__global__ void consume_lists(Node** heads, int* sums) {
  for (Node* node = heads[kThreads - 1 - threadIdx.x]; node != nullptr;) {
    Node* next = node->next;
    sums[kThreads - 1 - threadIdx.x] += node->value;
    delete node;
    node = next;
  }
}

__global__ void try_allocation(size_t size, int* successes) {
  void* volatile pointer = malloc(size);
  *successes += pointer != nullptr ? 1 : 0;
  free(pointer);
}

CASE(device_malloc) {
  const DeviceArray<Node*> heads(kThreads);
  const DeviceArray<int> sums(kThreads);
  build_lists<<<1, kThreads>>>(heads.data());
  consume_lists<<<1, kThreads>>>(heads.data(), sums.data());
  EXPECT(sums.read() == tabulate(kThreads, [](int i) { return i % 10 * (i % 10 + 1) / 2; }));

  // The heap holds 8 MB, so these succeed only if free() gives memory back.
  const DeviceArray<int> successes(1);
  for (int i = 0; i < 20; ++i) try_allocation<<<1, 1>>>(1 << 20, successes.data());
  try_allocation<<<1, 1>>>(1 << 30, successes.data());
  EXPECT(successes.read()[0] == 20);
}

// Each of these runs once on the device and once on the host.

__host__ __device__ int binomial(int n, int k) {
  return k == 0 || k >= n ? 1 : binomial(n - 1, k - 1) + binomial(n - 1, k);
}

struct Recursion {
  __host__ __device__ int operator()(int i) const { return binomial(i % 11, i / 11); }
};

__host__ __device__ __noinline__ int negate(int x) { return -x; }
__host__ __device__ __noinline__ int square(int x) { return x * x; }

struct FunctionPointers {
  __host__ __device__ int operator()(int i) const {
    int (*volatile functions[])(int) = {negate, square};
    return functions[i % 2](functions[i / 2 % 2](i));
  }
};

struct Shape {
  __host__ __device__ virtual int area() const = 0;
};
struct Square : Shape {
  int side = 0;
  __host__ __device__ int area() const override { return side * side; }
};
struct Triangle : Shape {
  int base = 0;
  __host__ __device__ int area() const override { return base * 7 / 2; }
};

struct VirtualCalls {
  __host__ __device__ int operator()(int i) const {
    Square four;
    Triangle three;
    four.side = three.base = i;
    const Shape* volatile shapes[] = {&four, &three};
    return shapes[i % 3 % 2]->area();
  }
};

struct Record {
  char tag;
  double weight;
  short counts[5];
};

__host__ __device__ __noinline__ Record bump(Record record, int i) {
  record.counts[i % 5] += record.tag;
  record.weight *= 2;
  return record;
}

struct RecordsAndSwitch {
  __host__ __device__ int operator()(int i) const {
    const Record record = bump({static_cast<char>(i), i + 0.5, {1, 2, 3, 4, 5}}, i);
    switch (i % 7) {
      case 0: return record.tag;
      case 1: return static_cast<int>(record.weight);
      case 2: return record.counts[i % 5];
      case 3: return record.counts[i % 4];
      case 4: return static_cast<int>((static_cast<__int128>(i) << 90) / (i + 77) % 1000003);
      default: return i / -3 * 10 + -i % 4;
    }
  }
};

template <class Function>
__global__ void apply(Function function, int* results) {
  results[threadIdx.x] = function(threadIdx.x);
}

template <class Function>
void expect_same_as_host() {
  CUDA(cudaDeviceSetLimit(cudaLimitStackSize, 4096));
  const DeviceArray<int> results(kThreads);
  apply<<<1, kThreads>>>(Function(), results.data());
  EXPECT(results.read() == tabulate(kThreads, Function()));
}

CASE(recursion) { expect_same_as_host<Recursion>(); }
CASE(function_pointers) { expect_same_as_host<FunctionPointers>(); }
CASE(virtual_calls) { expect_same_as_host<VirtualCalls>(); }
CASE(records_and_switch) { expect_same_as_host<RecordsAndSwitch>(); }

__constant__ int weights[4] = {1, 2, 3, 4};
__device__ int total = 1000;
__device__ int* total_address = &total;
__managed__ int scale = 2;

__global__ void weigh() { atomicAdd(total_address, weights[threadIdx.x] * scale); }
__global__ void publish() { scale = total; }

CASE(variables) {
  weigh<<<1, 4>>>();
  int value = 0;
  CUDA(cudaMemcpyFromSymbol(&value, total, sizeof value));
  EXPECT(value == 1020);
  EXPECT(scale == 2);

  const int heavy = 100;
  CUDA(cudaMemcpyToSymbol(weights, &heavy, sizeof heavy, 3 * sizeof(int)));
  scale = 3;
  weigh<<<1, 4>>>();
  publish<<<1, 1>>>();
  CUDA(cudaDeviceSynchronize());
  EXPECT(scale == 1020 + 3 * 106);
}

int main(int argc, char** argv) { return run_case(argc, argv); }
