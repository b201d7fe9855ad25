// Results that depend on the schedule. Each case prints a hash of its own.
#include <string_view>

#include "cases.cuh"

template <class T>
static bool print_hash(const T* memory, size_t count) {
  const std::vector<T> values = fetch(memory, count);
  const std::string_view bytes(reinterpret_cast<const char*>(values.data()), count * sizeof(T));
  std::printf("%zx ", std::hash<std::string_view>()(bytes));
  return true;
}

__global__ void add_terms(float* sums) {
  for (int i = 0; i < 16; ++i) atomicAdd(sums + i, __sinf(thread_index() * (i + 1.0F)) * 1000);
}

CASE(float_sum) {
  float* sums = zeros<float>(16);
  add_terms<<<10000, 256>>>(sums);
  return print_hash(sums, 16);
}

CASE(float_sum_of_one_warp) {
  float* sums = zeros<float>(16);
  add_terms<<<1, 32>>>(sums);
  return print_hash(sums, 16);
}

__global__ void take_tickets(int* tickets, int* next) {
  tickets[thread_index()] = atomicAdd(next, 1);
}

CASE(tickets) {
  int* tickets = zeros(1000 * 128);
  take_tickets<<<1000, 128>>>(tickets, zeros(1));
  return print_hash(tickets, 1000 * 128);
}

// Blocks are independent, so it may use every core. Its launches add up until it is compiled.
__global__ void race_in_block(unsigned* out, int rounds) {
  __shared__ volatile unsigned cell;
  if (threadIdx.x == 0) cell = out[thread_index()];
  __syncthreads();
  for (int i = 0; i < rounds; ++i) cell = cell * 33 + threadIdx.x / 32 + i;
  out[thread_index()] = cell;
}

CASE(racing_warps) {
  unsigned* out = zeros<unsigned>(300 * 256);
  for (int launch = 0; launch < 40; ++launch) race_in_block<<<300, 256>>>(out, 10);
  return print_hash(out, 300 * 256);
}

__global__ void smooth(unsigned* out, const unsigned* in) {
  out[thread_index()] = in[thread_index() + 300] * 3 + in[thread_index()] + 1;
}

CASE(racing_blocks) {
  unsigned* cells = zeros<unsigned>(4002 * 256);
  for (int launch = 0; launch < 30; ++launch) smooth<<<4000, 256>>>(cells, cells);
  return print_hash(cells, 4000 * 256);
}

CASE(racing_streams) {
  int* tickets = zeros(24);
  int* next = zeros(1);
  for (int i = 0; i < 24; ++i) take_tickets<<<1, 1, 0, new_stream()>>>(tickets + i, next);
  return print_hash(tickets, 24);
}
