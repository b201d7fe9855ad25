#include <thread>

#include "driver.cuh"

namespace {

__device__ int counter = 7;

__global__ void count_into(int* result) { *result = ++counter; }

int next_count() {
  int* result = pinned();
  count_into<<<1, 1>>>(result);
  CUDA(cudaDeviceSynchronize());
  return *result;
}

CUcontext current() {
  CUcontext context = nullptr;
  DRIVER(cuCtxGetCurrent(&context));
  return context;
}

CUcontext create_context(int device, unsigned flags = 0) {
  DRIVER(cuInit(0));
  CUcontext context = nullptr;
  DRIVER(cuCtxCreate(&context, nullptr, flags, device));
  return context;
}

bool primary_active(int device) {
  unsigned flags = 0;
  int active = -1;
  DRIVER(cuDevicePrimaryCtxGetState(device, &flags, &active));
  return active == 1;
}

}  // namespace

CASE(driver_calls_need_initialisation_and_then_a_context) {
  CUstream stream = nullptr;
  RETURNS(CUDA_ERROR_NOT_INITIALIZED, cuStreamCreate(&stream, 0));
  RETURNS(CUDA_ERROR_INVALID_VALUE, cuInit(1));
  DRIVER(cuInit(0));
  EXPECT(current() == nullptr);
  RETURNS(CUDA_ERROR_INVALID_CONTEXT, cuStreamCreate(&stream, 0));
  RETURNS(CUDA_ERROR_INVALID_CONTEXT, cuCtxSynchronize());
  RETURNS(CUDA_ERROR_INVALID_CONTEXT, cuCtxPopCurrent(nullptr));
  CUcontext context = nullptr;
  RETURNS(CUDA_ERROR_INVALID_DEVICE, cuCtxCreate(&context, nullptr, 0, 8));
  RETURNS(CUDA_ERROR_INVALID_VALUE, cuCtxCreate(&context, nullptr, 1U << 20, 0));
  RETURNS(cudaErrorInvalidDevice, cudaSetDevice(-1));
}

CASE(a_primary_context_lives_from_the_first_retain_to_the_last_release) {
  DRIVER(cuInit(0));
  RETURNS(CUDA_ERROR_INVALID_CONTEXT, cuDevicePrimaryCtxRelease(1));
  CUcontext first = nullptr;
  CUcontext second = nullptr;
  DRIVER(cuDevicePrimaryCtxRetain(&first, 1));
  DRIVER(cuDevicePrimaryCtxRetain(&second, 1));
  EXPECT(first == second && current() == nullptr && primary_active(1) && !primary_active(0));
  DRIVER(cuCtxSetCurrent(first));
  RETURNS(CUDA_ERROR_INVALID_CONTEXT, cuCtxDestroy(first));
  DRIVER(cuDevicePrimaryCtxRelease(1));
  DRIVER(cuCtxSynchronize());
  DRIVER(cuDevicePrimaryCtxRelease(1));
  EXPECT(!primary_active(1) && current() == first);
  RETURNS(CUDA_ERROR_CONTEXT_IS_DESTROYED, cuCtxSynchronize());
}

CASE(the_runtime_uses_the_primary_context_and_keeps_it_alive) {
  CUDA(cudaSetDevice(2));
  EXPECT(primary_active(2) && !primary_active(0));
  EXPECT(next_count() == 8);
  CUcontext primary = nullptr;
  DRIVER(cuDevicePrimaryCtxRetain(&primary, 2));
  EXPECT(primary == current());
  DRIVER(cuDevicePrimaryCtxRelease(2));
  EXPECT(next_count() == 9);
}

CASE(contexts_form_a_stack_that_the_runtime_follows) {
  CUcontext lower = create_context(1);
  CUcontext upper = create_context(3, CU_CTX_SCHED_YIELD);
  int device = -1;
  unsigned flags = 0;
  CUDA(cudaGetDevice(&device));
  DRIVER(cuCtxGetFlags(&flags));
  EXPECT(device == 3 && flags == CU_CTX_SCHED_YIELD);
  CUcontext popped = nullptr;
  DRIVER(cuCtxPopCurrent(&popped));
  DRIVER(cuCtxGetDevice(&device));
  EXPECT(popped == upper && current() == lower && device == 1);
  DRIVER(cuCtxPushCurrent(upper));
  DRIVER(cuCtxDestroy(upper));
  EXPECT(current() == lower);
  RETURNS(CUDA_ERROR_INVALID_CONTEXT, cuCtxPushCurrent(upper));
  DRIVER(cuCtxSetCurrent(nullptr));
  EXPECT(current() == nullptr && !primary_active(1) && !primary_active(3));
}

CASE(each_thread_has_a_current_device_of_its_own) {
  CUDA(cudaSetDevice(5));
  int device = -1;
  std::thread([&] {
    CUDA(cudaGetDevice(&device));
    CUDA(cudaSetDevice(6));
  }).join();
  EXPECT(device == 0);
  CUDA(cudaGetDevice(&device));
  EXPECT(device == 5);
}

CASE(each_context_has_its_own_copy_of_a_variable) {
  EXPECT(next_count() == 8);
  CUDA(cudaSetDevice(1));
  EXPECT(next_count() == 8);
  EXPECT(next_count() == 9);
  create_context(1);
  EXPECT(next_count() == 8);
  DRIVER(cuCtxPopCurrent(nullptr));
  EXPECT(next_count() == 10);
}

CASE(a_context_destroyed_by_another_thread_stays_current_and_says_so) {
  CUcontext context = create_context(0);
  cudaStream_t stream = new_stream();
  std::thread([&] { DRIVER(cuCtxDestroy(context)); }).join();
  EXPECT(current() == context);
  RETURNS(CUDA_ERROR_CONTEXT_IS_DESTROYED, cuCtxSynchronize());
  RETURNS(cudaErrorContextIsDestroyed, cudaDeviceSynchronize());
  RETURNS(CUDA_ERROR_INVALID_HANDLE, cuStreamQuery(stream));
}

CASE(the_last_detach_destroys_a_context) {
  CUcontext context = create_context(0);
  CUcontext attached = nullptr;
  DRIVER(cuCtxAttach(&attached, 0));
  DRIVER(cuCtxDetach(attached));
  EXPECT(attached == context && next_count() == 8);
  DRIVER(cuCtxDetach(context));
  EXPECT(current() == nullptr);
  RETURNS(CUDA_ERROR_INVALID_CONTEXT, cuCtxSetCurrent(context));
}

CASE(a_reset_ends_everything_on_one_device) {
  CUDA(cudaSetDevice(1));
  EXPECT(next_count() == 8);
  CUDA(cudaSetDevice(0));
  size_t free_before = 0;
  size_t total = 0;
  EXPECT(next_count() == 8);
  CUDA(cudaMemGetInfo(&free_before, &total));
  void* memory = nullptr;
  CUDA(cudaMalloc(&memory, size_t{1} << 30));
  cudaStream_t stream = new_stream();
  cudaEvent_t event = new_event();
  CUmodule module = load_module(kFillPtx);
  CUfunction function = function_in(module, "fill");
  unsigned long long ids[2] = {};
  DRIVER(cuCtxGetId(nullptr, &ids[0]));

  CUDA(cudaDeviceReset());
  EXPECT(!primary_active(0));
  EXPECT(next_count() == 8);
  DRIVER(cuCtxGetId(nullptr, &ids[1]));
  size_t free_after = 0;
  CUDA(cudaMemGetInfo(&free_after, &total));
  EXPECT(free_after == free_before && ids[0] != ids[1]);
  RETURNS(cudaErrorInvalidResourceHandle, cudaStreamQuery(stream));
  RETURNS(cudaErrorInvalidResourceHandle, cudaEventQuery(event));
  RETURNS(CUDA_ERROR_INVALID_HANDLE, cuFuncLoad(function));
  RETURNS(CUDA_ERROR_INVALID_HANDLE, cuModuleUnload(module));
  CUDA(cudaSetDevice(1));
  EXPECT(next_count() == 9);
}

CASE(a_reset_under_a_created_context_ends_only_the_runtimes_state_there) {
  EXPECT(next_count() == 8);
  create_context(0);
  CUfunction function = function_in(load_module(kFillPtx), "fill");
  EXPECT(next_count() == 8);
  CUDA(cudaDeviceReset());
  EXPECT(next_count() == 8 && run_fill(function, 1) == 101);
  DRIVER(cuCtxPopCurrent(nullptr));
  EXPECT(next_count() == 9);
}

CASE(limits_and_flags_read_back) {
  const auto limit = [](cudaLimit which) {
    size_t value = 0;
    CUDA(cudaDeviceGetLimit(&value, which));
    return value;
  };
  // The defaults are the Programming Guide's.
  EXPECT(limit(cudaLimitStackSize) == 1024 && limit(cudaLimitMallocHeapSize) == 8 << 20);
  CUDA(cudaDeviceSetLimit(cudaLimitStackSize, 4096));
  CUDA(cudaDeviceSetLimit(cudaLimitPrintfFifoSize, 4 << 20));
  EXPECT(limit(cudaLimitStackSize) == 4096 && limit(cudaLimitPrintfFifoSize) == 4 << 20);
  RETURNS(cudaErrorInvalidValue, cudaDeviceSetLimit(cudaLimitStackSize, 1 << 20));
  RETURNS(cudaErrorUnsupportedLimit, cudaDeviceSetLimit(static_cast<cudaLimit>(7), 0));

  unsigned flags = 0;
  CUDA(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync));
  CUDA(cudaGetDeviceFlags(&flags));
  EXPECT(flags == (cudaDeviceScheduleBlockingSync | cudaDeviceMapHost));
  RETURNS(cudaErrorInvalidValue,
          cudaSetDeviceFlags(cudaDeviceScheduleSpin | cudaDeviceScheduleYield));
  cudaFuncCache cache = cudaFuncCachePreferNone;
  CUDA(cudaDeviceSetCacheConfig(cudaFuncCachePreferL1));
  CUDA(cudaDeviceGetCacheConfig(&cache));
  EXPECT(cache == cudaFuncCachePreferL1);
  CUDA(cudaDeviceReset());
  EXPECT(limit(cudaLimitStackSize) == 1024);
}

int main(int argc, char** argv) { return run_case(argc, argv); }
