#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <mutex>

#include "common/errors.h"
#include "common/log.h"
#include "fp4/backend.h"
#include "fp4/checks.h"

namespace lowbit::fp4_gemm {
namespace {

constexpr int kRounds = 3;
constexpr int kMaxCalls = 16;
constexpr float kRoundMicroseconds = 1000;

class Stopwatch {
 public:
  explicit Stopwatch(Stream stream) : stream_(stream) {}

  /// The microseconds per call in the best round. Short calls are repeated, since events are
  /// coarse.
  float measure(const std::function<void()>& call) const {
    call();  // The first call also loads the kernel.
    float best = round(call, 1);
    const int calls = std::clamp<float>(kRoundMicroseconds / best, 1, kMaxCalls);
    for (int i = 1; i < kRounds; ++i) best = std::min(best, round(call, calls));
    return best;
  }

 private:
  using Event = std::unique_ptr<CUevent_st, decltype(&cudaEventDestroy)>;

  static Event new_event() {
    cudaEvent_t event = nullptr;
    check_cuda(cudaEventCreate(&event), "create an event");
    return {event, cudaEventDestroy};
  }

  float round(const std::function<void()>& call, int calls) const {
    check_cuda(cudaEventRecord(start_.get(), stream_), "time a GEMM");
    for (int i = 0; i < calls; ++i) call();
    check_cuda(cudaEventRecord(stop_.get(), stream_), "time a GEMM");
    check_cuda(cudaEventSynchronize(stop_.get()), "finish a GEMM");
    float milliseconds = 0;
    check_cuda(cudaEventElapsedTime(&milliseconds, start_.get(), stop_.get()), "time a GEMM");
    return 1000 * milliseconds / calls;
  }

  Stream stream_;
  Event start_ = new_event();
  Event stop_ = new_event();
};

bool is_capturing(Stream stream) {
  cudaStreamCaptureStatus status{};
  check_cuda(cudaStreamIsCapturing(stream, &status), "query the stream");
  return status != cudaStreamCaptureStatusNone;
}

/// Calls `use`. If it throws Unsupported, the message is added to `causes` instead.
void skip_if_unsupported(std::string& causes, const std::function<void()>& use) {
  try {
    use();
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::Unsupported) throw;
    if (causes.find(error.what()) != std::string::npos) return;
    log(LogLevel::Debug, "left out: ", error.what());
    causes += (causes.empty() ? "" : "; ") + std::string(error.what());
  }
}

}  // namespace

struct Fp4GemmAutotuner::State {
  using Key = std::array<int, 4>;
  using Run = std::function<void(FP4GemmBackend, const Fp4GemmConfig&)>;

  std::string describe(const Shape& shape) const {
    std::ostringstream text;
    text << name_of(type) << " m=" << shape.m << " n=" << shape.n << " k=" << shape.k
         << " batch_count=" << shape.batches;
    return text.str();
  }

  Choice tune(const Shape& shape, const Run& run, Stream stream) const {
    const Stopwatch stopwatch(stream);
    const std::string title = describe(shape);
    std::optional<Choice> best;
    std::string causes;
    for (const auto& entry : runners) {
      const FP4GemmBackend backend = entry.first;
      for (const Fp4GemmConfig& config : entry.second.getConfigs()) {
        skip_if_unsupported(causes, [&] {
          const float time = stopwatch.measure([&] { run(backend, config); });
          log(LogLevel::Debug, title, ": ", name_of(backend), " ", config.name, " takes ", time,
              " us");
          if (!best || time < best->microseconds) best = Choice{backend, config, time};
        });
      }
    }
    if (!best) fail(Error::Kind::Unsupported, causes);
    log(LogLevel::Info, title, ": chose ", name_of(best->backend), " ", best->config.name, ", ",
        best->microseconds, " us");
    return *best;
  }

  FP4GemmType type{};
  DataType output{};
  Card card;
  std::map<FP4GemmBackend, Fp4GemmRunner> runners;
  std::mutex tuning_lock;  ///< Concurrent tuning would distort the timings.
  std::mutex choices_lock;
  std::map<Key, Choice> choices;
};

Fp4GemmAutotuner::Fp4GemmAutotuner(FP4GemmType type, DataType output)
    : state_(std::make_shared<State>()) {
  state_->type = type;
  state_->output = output;
  state_->card = Card::current();
  std::string causes;
  for (const Backend& backend : backends()) {
    skip_if_unsupported(causes,
                        [&] { state_->runners.try_emplace(backend.id, backend.id, type, output); });
  }
  if (state_->runners.empty()) fail(Error::Kind::Unsupported, causes);
}

void Fp4GemmAutotuner::gemm(void* d, const void* a, const void* b, const void* input_sf,
                            const void* weight_sf, const float* global_sf, int m, int n, int k,
                            int batch_count, void* workspace, size_t workspace_bytes,
                            Stream stream) {
  const auto run = [&](FP4GemmBackend backend, const Fp4GemmConfig& config) {
    state_->runners.at(backend).gemm(d, a, b, input_sf, weight_sf, global_sf, m, n, k, batch_count,
                                     config, workspace, workspace_bytes, stream);
  };
  std::optional<Choice> choice = getChoice(m, n, k, batch_count);
  if (choice) return run(choice->backend, choice->config);

  // Check the arguments first, so that an invalid call leaves D unwritten.
  const Shape shape{m, n, k, batch_count};
  const size_t needed = getWorkspaceSize(m, n, k, batch_count);
  if (m == 0) return;
  check_operands(state_->card, state_->type,
                 {shape, state_->output, d, a, b, input_sf, weight_sf, global_sf},
                 {workspace, workspace_bytes}, needed);
  if (is_capturing(stream)) {
    log(LogLevel::Warning, state_->describe(shape),
        " cannot be timed in a capture, and runs untuned; multiply once before capturing");
    return run(Fp4GemmBackendFactory::getRecommendedBackend(state_->type), {});
  }

  const std::lock_guard tuning(state_->tuning_lock);
  choice = getChoice(m, n, k, batch_count);
  if (!choice) {
    choice = state_->tune(shape, run, stream);
    const std::lock_guard lock(state_->choices_lock);
    state_->choices.emplace(State::Key{m, n, k, batch_count}, *choice);
  }
  run(choice->backend, choice->config);  // So that the first result equals all later ones.
}

size_t Fp4GemmAutotuner::getWorkspaceSize(int m, int n, int k, int batch_count) const {
  size_t bytes = 0;
  for (const auto& [backend, runner] : state_->runners) {
    bytes = std::max(bytes, runner.getWorkspaceSize(m, n, k, batch_count));
  }
  return bytes;
}

std::optional<Fp4GemmAutotuner::Choice> Fp4GemmAutotuner::getChoice(int m, int n, int k,
                                                                    int batch_count) const {
  const std::lock_guard lock(state_->choices_lock);
  const auto found = state_->choices.find({m, n, k, batch_count});
  if (found == state_->choices.end()) return std::nullopt;
  return found->second;
}

}  // namespace lowbit::fp4_gemm
