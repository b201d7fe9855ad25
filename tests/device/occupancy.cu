// The expected values come from NVIDIA's own calculator, cuda_occupancy.h.

#include <cuda_occupancy.h>

#include "support.cuh"

namespace {

__constant__ float factors[100];

template <int kFloats>
__global__ void with_shared(float* values) {
  __shared__ float tile[kFloats];
  tile[threadIdx.x % kFloats] = values[threadIdx.x];
  __syncthreads();
  values[threadIdx.x] = tile[(threadIdx.x + 1) % kFloats] * factors[threadIdx.x % 100];
}

template <int kLive, int kThreads>
__global__ void __launch_bounds__(kThreads) with_registers(volatile float* values) {
  float kept[kLive];
#pragma unroll
  for (int i = 0; i < kLive; ++i) kept[i] = values[i];
#pragma unroll
  for (int i = 0; i < kLive; ++i) values[i] = kept[kLive - 1 - i];
}

cudaFuncAttributes attributes_of(const void* kernel) {
  cudaFuncAttributes attributes{};
  CUDA(cudaFuncGetAttributes(&attributes, kernel));
  return attributes;
}

void compare_with_calculator(const void* kernel, const cudaOccDeviceProp& device, int carveout) {
  const cudaOccFuncAttributes needs = attributes_of(kernel);
  cudaOccDeviceState state;
  state.carveoutConfig = carveout;
  CUfunction function = nullptr;
  CUDA(cudaGetFuncBySymbol(&function, kernel));
  for (const size_t shared : {0, 1, 1000, 7168, 16384, 31745, 49152, 60000, 100000, 200000}) {
    for (const int threads : {1, 32, 33, 64, 96, 160, 256, 416, 640, 768, 1024, 1025}) {
      cudaOccResult expected{};
      RETURNS(CUDA_OCC_SUCCESS, cudaOccMaxActiveBlocksPerMultiprocessor(&expected, &device, &needs,
                                                                        &state, threads, shared));
      int blocks = -1;
      CUDA(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, threads, shared));
      RETURNS(expected.activeBlocksPerMultiprocessor, blocks);
    }
    int expected[2] = {};
    int best[2] = {};
    RETURNS(CUDA_OCC_SUCCESS, cudaOccMaxPotentialOccupancyBlockSize(
                                  &expected[0], &expected[1], &device, &needs, &state, shared));
    DRIVER(cuOccupancyMaxPotentialBlockSize(&best[0], &best[1], function, nullptr, shared, 0));
    EXPECT(best[0] == expected[0] && best[1] == expected[1]);
  }
  for (const int blocks : {1, 2, 3, 7, 40}) {
    size_t expected = 0;
    size_t bytes = 0;
    const cudaOccError status =
        cudaOccAvailableDynamicSMemPerBlock(&expected, &device, &needs, &state, blocks, 128);
    RETURNS(status == CUDA_OCC_SUCCESS ? cudaSuccess : cudaErrorInvalidValue,
            cudaOccupancyAvailableDynamicSMemPerBlock(&bytes, kernel, blocks, 128));
    RETURNS(static_cast<int>(expected), static_cast<int>(bytes));
  }
}

}  // namespace

CASE(occupancy_agrees_with_nvidias_calculator) {
  cudaDeviceProp properties{};
  CUDA(cudaGetDeviceProperties(&properties, 0));
  for (const void* kernel :
       {reinterpret_cast<void*>(append), reinterpret_cast<void*>(with_shared<100>),
        reinterpret_cast<void*>(with_shared<9000>),
        reinterpret_cast<void*>(with_registers<50, 1024>),
        reinterpret_cast<void*>(with_registers<150, 200>)}) {
    compare_with_calculator(kernel, properties, cudaSharedmemCarveoutDefault);
    const size_t most = properties.sharedMemPerBlockOptin - attributes_of(kernel).sharedSizeBytes;
    CUDA(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most));
    for (const int carveout : {-1, 0, 10, 50, 100}) {
      CUDA(cudaFuncSetAttribute(kernel, cudaFuncAttributePreferredSharedMemoryCarveout, carveout));
      compare_with_calculator(kernel, properties, carveout);
    }
  }
}

CASE(function_attributes_describe_the_kernel) {
  const auto* kernel = reinterpret_cast<void*>(with_shared<100>);
  const cudaFuncAttributes tiled = attributes_of(kernel);
  EXPECT(tiled.sharedSizeBytes == 400 && tiled.constSizeBytes == sizeof factors);
  EXPECT(tiled.localSizeBytes == 0 && tiled.maxThreadsPerBlock == 1024);
  EXPECT(tiled.maxDynamicSharedSizeBytes == 49152 - 400 && tiled.preferredShmemCarveout == -1);
  EXPECT(tiled.ptxVersion == 75 && tiled.binaryVersion == 80);
  EXPECT(tiled.numRegs > 0 && tiled.numRegs <= 32);
  const auto heavy = attributes_of(reinterpret_cast<void*>(with_registers<150, 200>));
  EXPECT(heavy.maxThreadsPerBlock == 200 && heavy.numRegs >= 150 && heavy.numRegs <= 255);

  const char* name = nullptr;
  CUDA(cudaFuncGetName(&name, kernel));
  EXPECT(std::string(name).find("11with_sharedILi100E") != std::string::npos);
  RETURNS(cudaErrorInvalidValue,
          cudaFuncSetAttribute(kernel, cudaFuncAttributePreferredSharedMemoryCarveout, 101));
  int blocks = 0;
  RETURNS(cudaErrorInvalidValue,
          cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, 0, 0));
}
