// Prints how many lanes read a NaN from tensor memory that nothing has written.
#include "cases.cuh"

__global__ void count_nans(int* count) {
  __shared__ unsigned place;
  asm volatile("tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [%0], 32;" ::"l"(
                   __cvta_generic_to_shared(&place))
               : "memory");
  __syncwarp();
  unsigned bits = 0;
  asm volatile("tcgen05.ld.sync.aligned.32x32b.x1.b32 {%0}, [%1]; tcgen05.wait::ld.sync.aligned;"
               : "=r"(bits)
               : "r"(place + 31));
  atomicAdd(count, isnan(__uint_as_float(bits)));
  asm volatile("tcgen05.dealloc.cta_group::1.sync.aligned.b32 %0, 32;" ::"r"(place));
}

int main() {
  int* count = zeros(1);
  count_nans<<<1, 32>>>(count);
  std::printf("%d\n", fetch(count, 1)[0]);
}
