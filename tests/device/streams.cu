#include <pthread.h>

#include <chrono>
#include <set>
#include <thread>

#include "support.cuh"

namespace {

/// Whether work in `second` waits for earlier work in `first`.
bool waits_for(cudaStream_t second, cudaStream_t first) {
  int* order = pinned();
  const Gate gate(first);
  append<<<1, 1, 0, first>>>(order, 1);
  append<<<1, 1, 0, second>>>(order, 2);
  gate.open();
  CUDA(cudaDeviceSynchronize());
  return *order == 12;
}

/// Whether work in `second` ends while `first` is held up. It hangs if not.
bool overtakes(cudaStream_t second, cudaStream_t first) {
  int* order = pinned();
  const Gate gate(first);
  append<<<1, 1, 0, first>>>(order, 1);
  append<<<1, 1, 0, second>>>(order, 2);
  CUDA(cudaStreamSynchronize(second));
  gate.open();
  CUDA(cudaDeviceSynchronize());
  return *order == 21;
}

void append_nine(void* number) { *static_cast<int*>(number) = *static_cast<int*>(number) * 10 + 9; }

__global__ void increment(int* number) { ++*number; }

}  // namespace

CASE(an_event_behind_a_running_kernel_is_not_ready) {
  int* flag = pinned();
  cudaStream_t stream = new_stream();
  cudaEvent_t start = new_event();
  cudaEvent_t end = new_event();
  CUDA(cudaEventRecord(start, stream));
  spin_until_set<<<1, 1, 0, stream>>>(flag);
  CUDA(cudaEventRecord(end, stream));
  CUDA(cudaEventSynchronize(start));
  float milliseconds = 0;
  RETURNS(cudaErrorNotReady, cudaEventQuery(end));
  RETURNS(cudaErrorNotReady, cudaStreamQuery(stream));
  RETURNS(cudaErrorNotReady, cudaEventElapsedTime(&milliseconds, start, end));
  RETURNS(CUDA_ERROR_NOT_READY, cuEventQuery(end));
  RETURNS(cudaSuccess, cudaGetLastError());
  *flag = 1;
  CUDA(cudaEventSynchronize(end));
  RETURNS(cudaSuccess, cudaEventQuery(end));
  RETURNS(cudaSuccess, cudaStreamQuery(stream));
}

CASE(kernels_in_two_streams_run_at_the_same_time) {
  int* flag = pinned();
  cudaStream_t waiting = new_stream();
  spin_until_set<<<4, 64, 0, waiting>>>(flag);
  increment<<<1, 1, 0, new_stream()>>>(flag);
  CUDA(cudaStreamSynchronize(waiting));
  EXPECT(*flag == 1);
}

CASE(the_legacy_stream_is_ordered_with_blocking_streams_only) {
  cudaStream_t blocking = new_stream();
  cudaStream_t free_running = new_stream(cudaStreamNonBlocking);
  for (cudaStream_t legacy : {cudaStream_t{}, cudaStreamLegacy}) {
    EXPECT(waits_for(legacy, blocking) && waits_for(blocking, legacy));
    EXPECT(waits_for(legacy, cudaStreamPerThread) && waits_for(cudaStreamPerThread, legacy));
    EXPECT(overtakes(legacy, free_running) && overtakes(free_running, legacy));
  }
  EXPECT(overtakes(blocking, new_stream()) && overtakes(blocking, cudaStreamPerThread));
}

CASE(each_thread_and_each_device_has_default_streams_of_its_own) {
  int* order = pinned();
  const Gate gate(cudaStreamPerThread);
  append<<<1, 1>>>(order, 3);
  std::thread([&] {
    CUDA(cudaSetDevice(1));
    append<<<1, 1>>>(order, 1);
    CUDA(cudaDeviceSynchronize());
  }).join();
  gate.open();
  CUDA(cudaDeviceSynchronize());
  EXPECT(*order == 13);

  const Gate second(cudaStreamPerThread);
  std::thread([&] {
    append<<<1, 1, 0, cudaStreamPerThread>>>(order, 4);
    CUDA(cudaStreamSynchronize(cudaStreamPerThread));
  }).join();
  EXPECT(*order == 134);
  second.open();
}

CASE(a_wait_keeps_the_record_that_it_saw) {
  int* order = pinned();
  cudaStream_t producer = new_stream();
  cudaEvent_t event = new_event(cudaEventDisableTiming);
  const Gate gate(producer);
  append<<<1, 1, 0, producer>>>(order, 1);
  CUDA(cudaEventRecord(event, producer));
  CUDA(cudaSetDevice(1));
  cudaStream_t consumer = new_stream();
  CUDA(cudaStreamWaitEvent(consumer, event));
  append<<<1, 1, 0, consumer>>>(order, 2);
  CUDA(cudaSetDevice(0));
  CUDA(cudaEventRecord(event, new_stream()));
  CUDA(cudaEventSynchronize(event));
  CUDA(cudaEventDestroy(event));
  gate.open();
  CUDA(cudaStreamSynchronize(consumer));
  EXPECT(*order == 12);
}

CASE(elapsed_time_is_real_time_between_two_points_of_a_stream) {
  using Clock = std::chrono::steady_clock;
  cudaEvent_t start = new_event();
  cudaEvent_t end = new_event(cudaEventBlockingSync);
  const auto before = Clock::now();
  CUDA(cudaEventRecord(start));
  CUDA(cudaLaunchHostFunc(nullptr, [](void*) { usleep(30000); }, nullptr));
  CUDA(cudaEventRecord(end));
  CUDA(cudaEventSynchronize(end));
  const std::chrono::duration<float, std::milli> around = Clock::now() - before;
  float forward = 0;
  float backward = 0;
  CUDA(cudaEventElapsedTime(&forward, start, end));
  DRIVER(cuEventElapsedTime(&backward, end, start));
  EXPECT(forward >= 30 && forward <= around.count() && backward == -forward);
}

CASE(events_refuse_what_the_manual_forbids) {
  cudaEvent_t fresh = new_event();
  cudaEvent_t timed = new_event();
  cudaEvent_t untimed = new_event(cudaEventDisableTiming);
  CUDA(cudaEventRecord(timed));
  CUDA(cudaEventRecord(untimed));
  CUDA(cudaDeviceSynchronize());
  RETURNS(cudaSuccess, cudaEventQuery(fresh));
  RETURNS(cudaSuccess, cudaStreamWaitEvent(nullptr, fresh));
  float milliseconds = 0;
  RETURNS(cudaErrorInvalidResourceHandle, cudaEventElapsedTime(&milliseconds, timed, fresh));
  RETURNS(cudaErrorInvalidResourceHandle, cudaEventElapsedTime(&milliseconds, untimed, timed));
  RETURNS(cudaErrorInvalidValue, cudaEventElapsedTime(nullptr, timed, timed));
  RETURNS(cudaErrorInvalidValue, cudaEventCreateWithFlags(&fresh, cudaEventInterprocess));
  RETURNS(cudaErrorInvalidValue, cudaEventCreateWithFlags(&fresh, 1U << 10));
  CUDA(cudaSetDevice(1));
  RETURNS(cudaErrorInvalidResourceHandle, cudaEventRecord(timed));
}

CASE(an_event_stands_for_a_whole_context) {
  int* order = pinned();
  CUcontext producer = nullptr;
  CUcontext consumer = nullptr;
  DRIVER(cuCtxGetCurrent(&producer));
  cudaEvent_t event = new_event();
  cudaStream_t stream = new_stream(cudaStreamNonBlocking);
  const Gate gate(stream);
  append<<<1, 1, 0, stream>>>(order, 1);
  DRIVER(cuCtxRecordEvent(producer, event));
  CUDA(cudaSetDevice(1));
  DRIVER(cuCtxGetCurrent(&consumer));
  DRIVER(cuCtxWaitEvent(consumer, event));
  append<<<1, 1, 0, new_stream(cudaStreamNonBlocking)>>>(order, 2);
  gate.open();
  CUDA(cudaDeviceSynchronize());
  EXPECT(*order == 12);
}

CASE(host_functions_and_callbacks_run_in_stream_order) {
  int* order = pinned();
  static cudaStream_t stream = new_stream();
  const Gate gate(stream);
  append<<<1, 1, 0, stream>>>(order, 1);
  CUDA(cudaLaunchHostFunc(stream, append_nine, order));
  append<<<1, 1, 0, stream>>>(order, 2);
  const auto callback = [](cudaStream_t given, cudaError_t status, void* number) {
    if (given == stream && status == cudaSuccess) append_nine(number);
  };
  CUDA(cudaStreamAddCallback(stream, callback, order, 0));
  const auto driver_callback = [](CUstream given, CUresult status, void* number) {
    if (given == stream && status == CUDA_SUCCESS) append_nine(number);
  };
  DRIVER(cuStreamAddCallback(stream, driver_callback, order, 0));
  append<<<1, 1, 0, stream>>>(order, 3);
  gate.open();
  CUDA(cudaStreamSynchronize(stream));
  EXPECT(*order == 192993);
  RETURNS(cudaErrorInvalidValue, cudaLaunchHostFunc(stream, nullptr, nullptr));
  RETURNS(cudaErrorInvalidValue, cudaStreamAddCallback(stream, callback, order, 1));
}

CASE(a_host_function_may_not_wait_for_the_device) {
  int* status = pinned();
  const auto wait = [](void* result) { *static_cast<int*>(result) = cudaDeviceSynchronize(); };
  CUDA(cudaLaunchHostFunc(nullptr, wait, status));
  CUDA(cudaDeviceSynchronize());
  RETURNS(cudaErrorNotPermitted, *status);
}

// Python does this to a thread that calls into it while it shuts down.
CASE(a_stream_survives_a_host_function_that_ends_its_thread) {
  int* order = pinned();
  CUDA(cudaLaunchHostFunc(nullptr, [](void*) { pthread_exit(nullptr); }, nullptr));
  CUDA(cudaLaunchHostFunc(nullptr, append_nine, order));
  append<<<1, 1>>>(order, 1);
  CUDA(cudaDeviceSynchronize());
  EXPECT(*order == 1);
}

CASE(work_outlives_its_stream) {
  int* order = pinned();
  cudaStream_t stream = new_stream();
  const Gate gate(stream);
  append<<<1, 1, 0, stream>>>(order, 1);
  CUDA(cudaStreamDestroy(stream));
  append<<<1, 1>>>(order, 2);
  gate.open();
  CUDA(cudaDeviceSynchronize());
  EXPECT(*order == 12);
}

CASE(a_held_up_stream_takes_more_launches_than_its_usual_depth) {
  int* count = pinned();
  const Gate gate(nullptr);
  for (int i = 0; i < 10000; ++i) increment<<<1, 1>>>(count);
  gate.open();
  CUDA(cudaDeviceSynchronize());
  EXPECT(*count == 10000);
}

CASE(a_stream_waits_for_a_word_that_another_writes) {
  int* order = pinned();
  auto* words = pinned<cuuint64_t>(2);
  const auto address = reinterpret_cast<CUdeviceptr>(words);
  cudaStream_t waiting = new_stream();
  cudaStream_t writing = new_stream();
  DRIVER(cuStreamWaitValue32(waiting, address, 5, CU_STREAM_WAIT_VALUE_GEQ));
  append<<<1, 1, 0, waiting>>>(order, 2);
  DRIVER(cuStreamWriteValue64(waiting, address + 8, 1ULL << 40, 0));
  DRIVER(cuStreamWriteValue32(writing, address, 4, 0));
  const Gate gate(writing);
  append<<<1, 1, 0, writing>>>(order, 1);
  DRIVER(cuStreamWriteValue32(writing, address, 6, 0));
  gate.open();
  CUDA(cudaStreamSynchronize(waiting));
  EXPECT(*order == 12 && words[0] == 6 && words[1] == 1ULL << 40);
  RETURNS(CUDA_ERROR_INVALID_VALUE, cuStreamWriteValue32(writing, address + 1, 0, 0));
}

CASE(a_stream_knows_its_device_flags_and_priority) {
  CUDA(cudaSetDevice(3));
  int least = 1;
  int greatest = 1;
  CUDA(cudaDeviceGetStreamPriorityRange(&least, &greatest));
  cudaStream_t stream = nullptr;
  CUDA(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, -100));
  cudaStream_t other = new_stream();
  CUDA(cudaStreamCopyAttributes(other, stream));
  CUDA(cudaSetDevice(0));
  int device = 0;
  int priority = 0;
  unsigned flags = 0;
  cudaStreamAttrValue copied{};
  CUDA(cudaStreamGetDevice(stream, &device));
  CUDA(cudaStreamGetPriority(stream, &priority));
  CUDA(cudaStreamGetFlags(stream, &flags));
  CUDA(cudaStreamGetAttribute(other, cudaStreamAttributePriority, &copied));
  EXPECT(least == 0 && greatest < 0 && priority == greatest && copied.priority == greatest);
  EXPECT(device == 3 && flags == cudaStreamNonBlocking);
  std::set<unsigned long long> ids;
  for (cudaStream_t each : {stream, other, cudaStream_t{}, cudaStreamLegacy, cudaStreamPerThread}) {
    unsigned long long id = 0;
    CUDA(cudaStreamGetId(each, &id));
    ids.insert(id);
  }
  EXPECT(ids.size() == 4);
  RETURNS(cudaErrorInvalidValue, cudaStreamCreateWithFlags(&stream, 2));
}

// The model is the Runtime API manual's "Stream synchronization behavior".
CASE(random_programs_keep_every_order_that_cuda_promises) {
  constexpr int kSteps = 60;
  const std::vector<cudaStream_t> streams = {nullptr,
                                             cudaStreamPerThread,
                                             new_stream(),
                                             new_stream(),
                                             new_stream(cudaStreamNonBlocking),
                                             new_stream(cudaStreamNonBlocking)};
  constexpr size_t kBlocking = 4;
  const std::vector<cudaEvent_t> events = {new_event(), new_event(cudaEventDisableTiming)};
  int* clock = pinned();
  int* stamps = pinned(kSteps);
  std::mt19937 random(7);
  for (int round = 0; round < 40; ++round) {
    // For each stream and event, the launches that it comes after, one bit each.
    std::vector<uint64_t> behind_stream(streams.size());
    std::vector<uint64_t> behind_event(events.size());
    std::map<int, uint64_t> behind_launch;
    for (int step = 0; step < kSteps; ++step) {
      const size_t s = random() % streams.size();
      const size_t e = random() % events.size();
      for (size_t other = 0; other < kBlocking && s < kBlocking; ++other) {
        if (s == 0 || other == 0) behind_stream[s] |= behind_stream[other];
      }
      if (const unsigned choice = random() % 6; choice == 0) {
        CUDA(cudaEventRecord(events[e], streams[s]));
        behind_event[e] = behind_stream[s];
      } else if (choice == 1) {
        CUDA(cudaStreamWaitEvent(streams[s], events[e]));
        behind_stream[s] |= behind_event[e];
      } else if (choice == 2) {
        CUDA(cudaLaunchHostFunc(streams[s], [](void*) { usleep(300); }, nullptr));
      } else {
        stamp<<<1, 1, 0, streams[s]>>>(clock, stamps + step);
        behind_launch[step] = behind_stream[s];
        behind_stream[s] |= uint64_t{1} << step;
      }
    }
    CUDA(cudaDeviceSynchronize());
    for (const auto& [launch, earlier] : behind_launch) {
      for (int step = 0; step < launch; ++step) {
        if ((earlier >> step & 1) != 0) EXPECT(stamps[step] < stamps[launch]);
      }
    }
  }
}
