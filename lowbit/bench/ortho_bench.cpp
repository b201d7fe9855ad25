// Times the ortho layer against cuBLAS FP16 on the same inputs. It is meant for real cards.

#include <cublas_v2.h>
#include <cuda_fp16.h>

#include <cstdio>

#include "lowbit/ortho.h"
#include "setup.h"
#include "timing.h"

namespace {

namespace ortho = lowbit::ortho;

constexpr double kFraction = 0.005;
constexpr int kMaxCopies = 64;
/// Rounding normal inputs to INT8 costs about 1%.
constexpr double kMaxDifference = 0.03;
constexpr const char* kKernelNames[] = {"auto", "small-batch", "tensor-core", "cuda-core"};

void check_cublas(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) throw std::runtime_error(cublasGetStatusString(status));
}

/// The matrix that the layer stands for, so that both sides should give the same result.
std::vector<__half> expand(const ortho::Weights& weights) {
  const int64_t columns = weights.in_features;
  const ortho::Residual& residual = weights.residual;
  std::vector<float> matrix(weights.out_features * columns);
  for (int64_t n = 0; n < weights.out_features; ++n) {
    for (int64_t k = 0; k < columns; ++k) {
      const int nibble = weights.base[n * ((columns + 1) / 2) + k / 2] >> k % 2 * 4 & 15;
      matrix[n * columns + k] = weights.scales[n] * static_cast<float>((nibble ^ 8) - 8);
    }
    for (int j = residual.row_offsets[n]; j < residual.row_offsets[n + 1]; ++j) {
      matrix[n * columns + residual.columns[j]] += residual.values[j];
    }
  }
  return to_half(matrix);
}

/// Calls take turns among copies of the weights. One copy would stay in L2, as a model's do not.
class Benchmark {
 public:
  Benchmark(const Options& options, size_t l2_bytes) : options_(options) {
    const size_t count = size_t{1} * options.n * options.k;
    const ortho::Weights weights =
        ortho::split(normal_values(count, 0.02F).data(), options.n, options.k, kFraction);
    const std::vector<__half> matrix = expand(weights);
    const size_t copies = std::min<size_t>(3 * l2_bytes / weights.base.size() + 2, kMaxCopies);
    for (size_t i = 0; i < copies; ++i) {
      layers_.emplace_back(weights);
      matrices_.emplace_back(matrix);
    }
    std::printf("N = %d, K = %d, residual %g%%, FP16 input and output, %zu copies of the weights\n",
                options.n, options.k, 100 * kFraction, copies);
    if (copies * weights.base.size() < 2 * l2_bytes) std::puts("These weights stay in L2.");

    check(cudaStreamCreate(&stream_));
    check_cublas(cublasCreate(&cublas_));
    check_cublas(cublasSetStream(cublas_, stream_));
    check_cublas(cublasSetWorkspace(cublas_, cublas_space_.data(), cublas_space_.bytes()));
  }
  Benchmark(const Benchmark&) = delete;
  Benchmark& operator=(const Benchmark&) = delete;
  ~Benchmark() {
    cublasDestroy(cublas_);
    cudaStreamDestroy(stream_);
  }

  /// Prints a row of the table. Returns whether the two results agree.
  bool run(int m) {
    const int n = options_.n, k = options_.k;
    const DeviceArray<__half> x(to_half(normal_values(size_t{1} * m * k, 1)));
    const DeviceArray<__half> ours(size_t{1} * m * n), theirs(size_t{1} * m * n);
    const DeviceArray<char> space(layers_[0].workspace_bytes(m, lowbit::DataType::Float16));

    const double cublas = time([&](int copy) {
      const float one = 1, zero = 0;
      check_cublas(cublasGemmEx(cublas_, CUBLAS_OP_T, CUBLAS_OP_N, n, m, k, &one,
                                matrices_[copy].data(), CUDA_R_16F, k, x.data(), CUDA_R_16F, k,
                                &zero, theirs.data(), CUDA_R_16F, n, CUBLAS_COMPUTE_32F,
                                CUBLAS_GEMM_DEFAULT));
    });
    const auto time_layer = [&](float alpha) {
      return time([&](int copy) {
        layers_[copy].set_alpha(alpha);
        layers_[copy].forward({x.data(), m, k}, {ours.data(), m, n}, {space.data(), space.bytes()},
                              stream_);
      });
    };
    const double base = time_layer(0);
    const double layer = time_layer(1);
    const double difference = relative_difference(ours.read(), theirs.read());
    std::printf("%6d  %-11s %11.1f %11.1f %11.1f %8.2fx %10.2f%%\n", m,
                kKernelNames[static_cast<int>(layers_[0].choose(m))], cublas, base, layer,
                cublas / layer, 100 * difference);
    return difference <= kMaxDifference;
  }

 private:
  double time(const std::function<void(int)>& call) const {
    return time_calls(stream_, static_cast<int>(layers_.size()), options_.rounds, call);
  }

  Options options_;
  std::vector<ortho::Layer> layers_;
  std::vector<DeviceArray<__half>> matrices_;
  DeviceArray<char> cublas_space_{size_t{32} << 20};
  cudaStream_t stream_ = nullptr;
  cublasHandle_t cublas_ = nullptr;
};

}  // namespace

int main(int argc, char** argv) try {
  const Options options = parse(argc, argv, {1, 2, 4, 8, 16, 32, 128, 1024});
  const cudaDeviceProp card = introduce_card();
  Benchmark benchmark(options, card.l2CacheSize);
  std::printf("%6s  %-11s %11s %11s %11s %9s %11s\n", "batch", "kernel", "cuBLAS us", "alpha=0 us",
              "layer us", "speed-up", "difference");
  for (const int batch : options.batches) {
    if (!benchmark.run(batch)) throw std::runtime_error("the layer's result differs from cuBLAS's");
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "ortho_bench: %s\n", error.what());
  return 1;
}
