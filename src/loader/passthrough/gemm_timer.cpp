#include "loader/passthrough/gemm_timer.h"

#include <cuda_runtime_api.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <unordered_map>

#include "loader/cudawrap/passthrough.h"
#include "loader/passthrough/gemm_call.h"
#include "observe/trace/calls.h"
#include "support/clock.h"

namespace softwarp::loader {
namespace {

namespace trace = observe::trace;

/// Past this many, a GEMM goes untimed: waiting for the device could deadlock the program.
constexpr size_t kMostPending = 4096;

/// Keeps our calls out of the trace, out of the thread's last error, and from breaking a capture
/// that another thread has begun.
class InternalCalls {
 public:
  InternalCalls() : clean_(REAL_CUDA_RT_API_CALL(cudaPeekAtLastError) == cudaSuccess) {
    REAL_CUDA_RT_API_CALL(cudaThreadExchangeStreamCaptureMode, &mode_);
  }
  InternalCalls(const InternalCalls&) = delete;
  InternalCalls& operator=(const InternalCalls&) = delete;
  ~InternalCalls() {
    REAL_CUDA_RT_API_CALL(cudaThreadExchangeStreamCaptureMode, &mode_);
    if (clean_) REAL_CUDA_RT_API_CALL(cudaGetLastError);
  }

 private:
  trace::UntracedScope untraced_;
  bool clean_;
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

struct Timing {
  std::string_view function;
  trace::Gemm gemm;
  uint64_t track = 0;
  uint64_t queued_ns = 0;
  cudaEvent_t start = nullptr;
  cudaEvent_t stop = nullptr;

  void release() const {
    for (cudaEvent_t event : {start, stop}) {
      if (event != nullptr) REAL_CUDA_RT_API_CALL(cudaEventDestroy, event);
    }
  }
};

enum class Collect : uint8_t { Oldest, Finished, All };

/// The GEMMs whose times have yet to be read.
class Pending {
 public:
  [[nodiscard]] size_t size() const { return size_; }

  void add(const Timing& timing) {
    const std::scoped_lock lock(mutex_);
    timings_.push_back(timing);
    ++size_;
  }

  void collect(Collect which) {
    if (size_ == 0) return;
    const InternalCalls own;
    const std::scoped_lock lock(mutex_);
    for (auto next = timings_.begin(); next != timings_.end();) {
      if (which == Collect::All) REAL_CUDA_RT_API_CALL(cudaEventSynchronize, next->stop);
      float ms = 0;
      const cudaError_t status =
          REAL_CUDA_RT_API_CALL(cudaEventElapsedTime, &ms, next->start, next->stop);
      if (status == cudaErrorNotReady) {
        if (which == Collect::Oldest) break;
        ++next;
        continue;
      }
      if (status == cudaSuccess) record(*next, ms);
      next->release();
      next = timings_.erase(next);
    }
    size_ = timings_.size();
    if (timings_.empty() && ends_.size() > kMostPending) ends_.clear();
  }

 private:
  /// CUDA events give only a duration, so the span starts at the earliest possible moment.
  void record(const Timing& timing, double ms) {
    uint64_t& end = ends_[timing.track];
    const uint64_t begin = std::max(end, timing.queued_ns);
    end = begin + static_cast<uint64_t>(std::max(ms, 0.0) * 1e6);
    trace::record_gemm(timing.function, timing.gemm, {timing.track, begin, end});
  }

  std::mutex mutex_;
  std::deque<Timing> timings_;
  std::atomic<size_t> size_{0};
  std::unordered_map<uint64_t, uint64_t> ends_;  ///< By track.
};

/// Never destroyed. A forked child cannot use its parent's events.
Pending*& pending() {
  static Pending* current = [] {
    pthread_atfork(nullptr, nullptr, [] { pending() = new Pending; });
    return new Pending;
  }();
  return current;
}

void warn_once(std::atomic_flag& said, const char* text, const char* reason) {
  if (!said.test_and_set()) dprintf(STDERR_FILENO, "softwarp: %s: %s\n", text, reason);
}

bool can_time() {
  static std::atomic_flag no_runtime;
  static std::atomic_flag too_many;
  if (no_runtime.test() || CUDART_FIND_ENTRY(cudaEventElapsedTime) == nullptr) {
    warn_once(no_runtime, "GEMMs are not timed", cudawrap_error());
    return false;
  }
  pending()->collect(Collect::Oldest);
  if (pending()->size() >= kMostPending) pending()->collect(Collect::Finished);
  if (pending()->size() < kMostPending) return true;
  warn_once(too_many, "some GEMMs are not timed", "too many are waiting for the device");
  return false;
}

bool record_event(cudaEvent_t event, cudaStream_t stream) {
  return REAL_CUDA_RT_API_CALL(cudaEventRecord, event, stream) == cudaSuccess;
}

std::optional<Timing> start_timing(std::string_view function, const GemmCall& call) {
  const InternalCalls own;
  cudaStreamCaptureStatus capture{};
  int device = 0;
  if (REAL_CUDA_RT_API_CALL(cudaStreamIsCapturing, call.stream, &capture) != cudaSuccess ||
      capture != cudaStreamCaptureStatusNone ||
      REAL_CUDA_RT_API_CALL(cudaGetDevice, &device) != cudaSuccess) {
    return std::nullopt;
  }
  const auto stream = reinterpret_cast<uintptr_t>(call.stream);
  trace::Line name;
  (name << "stream 0x").number(stream, 16);
  Timing timing{function, call.gemm, trace::stream_track(device, stream, name.view()), now_ns()};
  if (REAL_CUDA_RT_API_CALL(cudaEventCreate, &timing.start) == cudaSuccess &&
      REAL_CUDA_RT_API_CALL(cudaEventCreate, &timing.stop) == cudaSuccess &&
      record_event(timing.start, call.stream)) {
    // The runtime has set up its own exit handlers by now, so this one comes before them.
    static std::atomic_flag registered;
    if (!registered.test_and_set()) std::atexit([] { pending()->collect(Collect::All); });
    return timing;
  }
  timing.release();
  return std::nullopt;
}

void call_gemm(const trace::Site& site, trace::Frame& frame) {
  // cuBLAS hands some of its GEMMs to cuBLASLt.
  thread_local bool inside = false;
  if (inside) return forward(site, frame);
  std::optional<GemmCall> call;
  if (can_time()) {
    const trace::UntracedScope untraced;
    call = read_gemm(site, frame);
  }
  const auto timing = call ? start_timing(site.signature->name, *call) : std::nullopt;
  inside = true;
  forward(site, frame);
  inside = false;
  if (!timing) return;
  const InternalCalls own;
  if (site.signature->result.field(frame) == 0 && record_event(timing->stop, call->stream)) {
    pending()->add(*timing);
  } else {
    timing->release();
  }
}

void call_and_collect(const trace::Site& site, trace::Frame& frame) {
  forward(site, frame);
  pending()->collect(Collect::Finished);
}

void collect_and_call(const trace::Site& site, trace::Frame& frame) {
  pending()->collect(Collect::All);
  forward(site, frame);
}

}  // namespace

void time_gemms(trace::Signature& signature) {
  const std::string_view name = signature.name;
  if (is_gemm(signature)) {
    signature.around = call_gemm;
  } else if (name == "cudaDeviceReset" || name == "cudaThreadExit") {
    signature.around = collect_and_call;
  } else if (name.find("Synchronize") != std::string_view::npos || name == "cudaMemcpy" ||
             name == "cudaMemcpy_ptds") {
    signature.around = call_and_collect;
  }
}

}  // namespace softwarp::loader
