// Times each configuration of each FP4 back end on the same inputs. It is meant for real cards.

#include "lowbit/fp4_gemm.h"
#include "setup.h"
#include "timing.h"

namespace {

using namespace lowbit::fp4_gemm;

constexpr int kMaxCopies = 64;
/// GEMMs of the same codes differ only by the order of their sums, and by rounding to FP16.
constexpr double kMaxDifference = 1e-3;

struct Operand {
  Operand(Format format, const DeviceArray<float>& x, int rows, int k)
      : values(value_bytes(format, rows, k)), scales(scale_bytes(format, rows, k)) {
    compute_global_scale(global.data(), {x.data(), rows, k});
    quantize(format, values.data(), scales.data(), {x.data(), rows, k},
             format == Format::NVFP4 ? global.data() : nullptr);
  }

  DeviceArray<char> values, scales;
  DeviceArray<float> global{1};
};

/// Calls take turns among copies of the weights. One copy would stay in L2, as a model's do not.
class Benchmark {
 public:
  Benchmark(FP4GemmType type, const Options& options, size_t l2_bytes)
      : type_(type), options_(options), tuner_(type, lowbit::DataType::Float16) {
    const size_t count = size_t{1} * options.n * options.k;
    const DeviceArray<float> matrix(normal_values(count, 0.02F));
    const size_t copies = std::min<size_t>(6 * l2_bytes / count + 2, kMaxCopies);
    for (size_t i = 0; i < copies; ++i) {
      weights_.emplace_back(nvfp4() ? Format::NVFP4 : Format::MXFP4, matrix, options.n, options.k);
    }
    std::printf("\n%s, N = %d, K = %d, FP16 output, %zu copies of the weights\n", name_of(type),
                options.n, options.k, copies);
    if (copies * count < 4 * l2_bytes) std::puts("These weights stay in L2.");
    std::printf("%6s  %-9s %-27s %9s %8s %10s\n", "M", "back end", "configuration", "us", "TFLOPS",
                "difference");
  }

  void run(int m, cudaStream_t stream) {
    const int n = options_.n, k = options_.k;
    const DeviceArray<float> x(normal_values(size_t{1} * m * k, 1)), alpha(std::vector<float>{1});
    const Operand input(nvfp4() ? Format::NVFP4 : Format::MXFP8, x, m, k);
    if (nvfp4()) compute_alpha(alpha.data(), input.global.data(), weights_[0].global.data());
    const DeviceArray<__half> d(size_t{1} * m * n);
    const DeviceArray<char> space(tuner_.getWorkspaceSize(m, n, k, 1));
    const auto multiply = [&](auto& runner, int copy, const auto&... config) {
      runner.gemm(d.data(), input.values.data(), weights_[copy].values.data(), input.scales.data(),
                  weights_[copy].scales.data(), alpha.data(), m, n, k, 1, config..., space.data(),
                  space.bytes(), stream);
    };
    multiply(tuner_, 0);
    const std::vector<__half> expected = d.read();
    const Fp4GemmAutotuner::Choice choice = *tuner_.getChoice(m, n, k, 1);

    for (const FP4GemmBackend backend : Fp4GemmBackendFactory::getAvailableBackends()) {
      if (!Fp4GemmBackendFactory::createRunner<__half>(FP4GemmType::W4A4_NVFP4_NVFP4, backend)
               ->supportsGemmType(type_)) {
        continue;
      }
      const auto runner = Fp4GemmBackendFactory::createRunner<__half>(type_, backend);
      for (const Fp4GemmConfig& config : runner->getConfigs()) {
        check(cudaMemset(d.data(), 0xFF, d.bytes()));
        const double time = time_calls(stream, static_cast<int>(weights_.size()), options_.rounds,
                                       [&](int copy) { multiply(*runner, copy, config); });
        const double difference = relative_difference(d.read(), expected);
        const bool chosen = backend == choice.backend && config.name == choice.config.name;
        std::printf("%6d  %-9s %-27s %9.1f %8.1f %9.3f%%%s\n", m, name_of(backend),
                    config.name.c_str(), time, 2e-6 * m * n * k / time, 100 * difference,
                    chosen ? "  the autotuner's choice" : "");
        if (!(difference <= kMaxDifference)) throw std::runtime_error("the results differ");
      }
    }
  }

 private:
  bool nvfp4() const { return type_ == FP4GemmType::W4A4_NVFP4_NVFP4; }

  FP4GemmType type_;
  Options options_;
  Fp4GemmAutotuner tuner_;
  std::vector<Operand> weights_;
};

}  // namespace

int main(int argc, char** argv) try {
  const Options options = parse(argc, argv, {1, 16, 128, 1024, 8192});
  const cudaDeviceProp card = introduce_card();
  cudaStream_t stream = nullptr;
  check(cudaStreamCreate(&stream));
  for (const auto type : {FP4GemmType::W4A4_NVFP4_NVFP4, FP4GemmType::W4A8_MXFP4_MXFP8}) {
    Benchmark benchmark(type, options, card.l2CacheSize);
    for (const int m : options.batches) benchmark.run(m, stream);
  }
  check(cudaStreamDestroy(stream));
} catch (const std::exception& error) {
  std::fprintf(stderr, "fp4_bench: %s\n", error.what());
  return 1;
}
