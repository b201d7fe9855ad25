#pragma once

// These tests run under `softwarp run`, which test_fp4.py starts with the cards of Device.

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp4.h>
#include <cuda_fp8.h>
#include <cuda_runtime_api.h>
#include <gtest/gtest.h>
#include <lowbit/fp4_gemm.h>

#include <cmath>
#include <cstring>
#include <functional>
#include <random>

using namespace lowbit;
using namespace lowbit::fp4_gemm;
using Factory = Fp4GemmBackendFactory;
using Bytes = std::vector<uint8_t>;

enum Device { kB200, kRtx5090, kB300, kH100 };

constexpr auto kW4A4 = FP4GemmType::W4A4_NVFP4_NVFP4;
constexpr auto kW4A8 = FP4GemmType::W4A8_MXFP4_MXFP8;
constexpr auto kCutlass = FP4GemmBackend::CUTLASS;
constexpr auto kCublasLt = FP4GemmBackend::CUBLASLT;
/// In every output type, these bytes make a NaN.
constexpr uint8_t kPoison = 0xFF;

inline void cuda(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorName(status));
}

inline void use(Device device) { cuda(cudaSetDevice(device)); }
inline bool test_all() { return std::getenv("SOFTWARP_TEST_ALL") != nullptr; }

/// Device memory of exactly this size, so that an access past it faults.
class Buffer {
 public:
  explicit Buffer(size_t size) : size_(size) {
    void* data = nullptr;
    cuda(cudaMalloc(&data, size));
    data_.reset(data);
    poison();
  }

  template <class T>
  explicit Buffer(const std::vector<T>& values) : Buffer(values.size() * sizeof(T)) {
    cuda(cudaMemcpy(as<void>(), values.data(), size_, cudaMemcpyHostToDevice));
  }

  template <class T = char>
  T* as() const {
    return static_cast<T*>(data_.get());
  }
  size_t size() const { return size_; }

  void poison() const {
    if (size_ > 0) cuda(cudaMemset(data_.get(), kPoison, size_));
  }

  template <class T = uint8_t>
  std::vector<T> read() const {
    std::vector<T> values(size_ / sizeof(T));
    cuda(cudaMemcpy(values.data(), data_.get(), size_, cudaMemcpyDeviceToHost));
    return values;
  }

  bool untouched() const { return read() == Bytes(size_, kPoison); }

 private:
  size_t size_;
  std::unique_ptr<void, decltype(&cudaFree)> data_{nullptr, cudaFree};
};

/// Matrices in a block format, on the host.
struct Codes {
  Codes(Format kind, int height, int width, int batches)
      : format(kind),
        rows(height),
        block(kind == Format::NVFP4 ? 16 : 32),
        across((width / block + 3) / 4),
        down((rows + 127) / 128),
        values(size_t{1} * batches * rows * width / (kind == Format::MXFP8 ? 1 : 2)),
        scales(size_t{512} * batches * down * across) {}

  /// `row` counts through all batches. The layout is that of cuBLAS's manual.
  uint8_t& scale(int row, int k) {
    const int r = row % rows, c = k / block;
    const int tile = (row / rows * down + r / 128) * across + c / 4;
    return scales.at(tile * 512 + r % 32 * 16 + r % 128 / 32 * 4 + c % 4);
  }

  void put(size_t index, uint8_t code) {
    if (format == Format::MXFP8) {
      values[index] = code;
    } else {
      values[index / 2] |= code << index % 2 * 4;
    }
  }

  Format format;
  int rows, block, across, down;
  Bytes values, scales;
};

template <class Narrow>
float decode(uint8_t code) {
  Narrow value;
  value.__x = code;
  return static_cast<float>(value);
}

/// Random codes on the device, and the numbers that they stand for.
struct Operand {
  static Operand random(Format format, int rows, int k, int batches, std::mt19937& random) {
    Codes codes(format, rows, k, batches);
    std::vector<double> numbers(size_t{1} * batches * rows * k);
    for (size_t i = 0; i < numbers.size(); ++i) {
      uint8_t& scale = codes.scale(i / k, i % k);
      const bool nv = format == Format::NVFP4, wide = format == Format::MXFP8;
      if (i % codes.block == 0) scale = nv ? 0x20 + random() % 0x20 : 122 + random() % 4;
      const uint8_t code = wide ? random() % 0x7F | (random() & 0x80) : random() % 16;
      codes.put(i, code);
      numbers[i] = (nv ? decode<__nv_fp8_e4m3>(scale) : std::ldexp(1.0, scale - 127)) *
                   (wide ? decode<__nv_fp8_e4m3>(code) : decode<__nv_fp4_e2m1>(code));
    }
    return {Buffer(codes.values), Buffer(codes.scales), numbers};
  }

  Buffer values, scales;
  std::vector<double> numbers;
};

/// The arguments of gemm, for a test to spoil.
struct Call {
  template <class Runner, class... Config>
  void on(Runner& runner, const Config&... config) const {
    runner.gemm(d, a, b, a_scales, b_scales, alpha, m, n, k, batches, config..., workspace, bytes,
                stream);
  }

  char *d, *a, *b, *a_scales, *b_scales;
  const float* alpha;
  int m, n, k, batches;
  char* workspace;
  size_t bytes;
  cudaStream_t stream = nullptr;
};

/// A random GEMM, and its value in double precision.
class RandomGemm {
 public:
  static constexpr float kAlpha = 0.3F;

  RandomGemm(FP4GemmType type, int m, int n, int k, int batches = 1)
      : m_(m),
        n_(n),
        k_(k),
        batches_(batches),
        random_(m + n + k),
        a_(Operand::random(type == kW4A4 ? Format::NVFP4 : Format::MXFP8, m, k, batches, random_)),
        b_(Operand::random(type == kW4A4 ? Format::NVFP4 : Format::MXFP4, n, k, batches, random_)) {
    for (int row = 0; row < batches * m; ++row) {
      for (int column = 0; column < n; ++column) {
        const double* a = &a_.numbers[size_t{1} * row * k];
        const double* b = &b_.numbers[size_t{1} * (row / m * n + column) * k];
        double sum = 0, size = 0;
        for (int i = 0; i < k; ++i) {
          sum += a[i] * b[i];
          size += std::fabs(a[i] * b[i]);
        }
        exact_.push_back(kAlpha * sum);
        sizes_.push_back(kAlpha * size);
      }
    }
  }

  /// With a fresh D of type T, and the workspace that the runner asks for.
  template <class T, class Runner>
  Call call(const Runner& runner) {
    d_ = Buffer(exact_.size() * sizeof(T));
    const size_t bytes = runner.getWorkspaceSize(m_, n_, k_, batches_);
    if (bytes != workspace_.size()) workspace_ = Buffer(bytes);
    return {d_.as(),
            a_.values.as(),
            b_.values.as(),
            a_.scales.as(),
            b_.scales.as(),
            alpha_.as<float>(),
            m_,
            n_,
            k_,
            batches_,
            workspace_.as(),
            bytes};
  }

  const Buffer& d() const { return d_; }

  /// Allows for rounding to T, and for an FP32 rounding in each 16 terms of the sum.
  template <class T>
  testing::AssertionResult is_right() const {
    const int digits = std::is_same_v<T, float> ? 24 : std::is_same_v<T, __half> ? 11 : 8;
    const std::vector<T> got = d_.read<T>();
    for (size_t i = 0; i < got.size(); ++i) {
      const double bound = std::ldexp(std::fabs(exact_[i]), -digits) +
                           std::ldexp(sizes_[i] * (k_ / 16.0 + 4) + 1, -24);
      const auto value = static_cast<float>(got[i]);
      if (!(std::fabs(value - exact_[i]) <= bound)) {
        return testing::AssertionFailure() << "D[" << i / n_ / m_ << ", " << i / n_ % m_ << ", "
                                           << i % n_ << "] is " << value << ", not " << exact_[i];
      }
    }
    return testing::AssertionSuccess();
  }

 private:
  int m_, n_, k_, batches_;
  std::mt19937 random_;
  Operand a_, b_;
  Buffer alpha_{std::vector{kAlpha}}, d_{0}, workspace_{0};
  std::vector<double> exact_, sizes_;
};

inline testing::AssertionResult refuses(const std::string& cause,
                                        const std::function<void()>& action,
                                        Error::Kind kind = Error::Kind::InvalidArgument) {
  try {
    action();
  } catch (const Error& error) {
    if (error.kind() == kind && std::strstr(error.what(), cause.c_str()) != nullptr) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure()
           << "kind " << static_cast<int>(error.kind()) << ": " << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown for: " << cause;
}

inline testing::AssertionResult lacks(const std::string& cause,
                                      const std::function<void()>& action) {
  return refuses(cause, action, Error::Kind::Unsupported);
}

/// A capture fails if anything allocates, waits, or works on the default stream.
class Graph {
 public:
  explicit Graph(const std::function<void(cudaStream_t)>& queue) {
    cudaStream_t stream = nullptr;
    cuda(cudaStreamCreate(&stream));
    cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    queue(stream);
    cuda(cudaStreamEndCapture(stream, &graph_));
    cuda(cudaStreamDestroy(stream));
  }
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph() { cudaGraphDestroy(graph_); }

  void replay() const {
    cudaGraphExec_t executable = nullptr;
    cuda(cudaGraphInstantiateWithFlags(&executable, graph_, 0));
    cuda(cudaGraphLaunch(executable, nullptr));
    cuda(cudaDeviceSynchronize());
    cuda(cudaGraphExecDestroy(executable));
  }

 private:
  cudaGraph_t graph_ = nullptr;
};
