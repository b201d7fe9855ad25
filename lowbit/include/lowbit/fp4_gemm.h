#pragma once

// Block-scaled FP4 GEMM for Blackwell cards. A is [M,K], B is [N,K] and D is [M,N], row-major:
//   D[m,n] = alpha * sum_k (A[m,k] * input_sf[m,k/V]) * (B[n,k] * weight_sf[n,k/V])
// Errors are thrown as lowbit::Error. A call with an invalid argument queues nothing.

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "lowbit/error.h"
#include "lowbit/matrix.h"

namespace lowbit::fp4_gemm {

// NOLINTBEGIN(readability-identifier-naming): these are the names that TensorRT-LLM's users know.

enum class FP4GemmType {
  W4A4_NVFP4_NVFP4,  ///< K is a multiple of 32.
  W4A8_MXFP4_MXFP8,  ///< A is MXFP8 and B is MXFP4. K is a multiple of 128.
};

enum class FP4GemmBackend { CUTLASS, CUBLASLT };

/// One way for a back end to compute a GEMM, such as a tile shape. With no name, the back end
/// chooses.
struct Fp4GemmConfig {
  std::string name;
};

/// Several threads may use a runner at once, each with its own workspace.
class LOWBIT_API IFp4GemmRunner {
 public:
  virtual ~IFp4GemmRunner() = default;

  /// Queues the GEMM. It neither allocates nor waits, so a graph can capture it.
  /// All pointers are to device memory: `global_sf` to alpha, and the others aligned to 16 bytes.
  /// A row of D is a multiple of 16 bytes. Batches lie back to back, each with its padded scales.
  virtual void gemm(void* D, const void* A, const void* B, const void* input_sf,
                    const void* weight_sf, const float* global_sf, int m, int n, int k,
                    int batch_count, const Fp4GemmConfig& config, void* workspace,
                    size_t workspaceBytes, Stream stream) const = 0;

  /// Enough for every configuration. At 0 the workspace may be null.
  virtual size_t getWorkspaceSize(int m, int n, int k, int batch_count) const = 0;

  virtual std::vector<Fp4GemmConfig> getConfigs() const = 0;
  virtual FP4GemmBackend getBackendType() const = 0;

  /// Whether the back end supports this type. A runner computes only the type that it was made for.
  virtual bool supportsGemmType(FP4GemmType type) const = 0;
};

using CutlassFp4GemmRunnerInterface = IFp4GemmRunner;

/// A runner of any back end, for the device that is current when it is made.
class LOWBIT_API Fp4GemmRunner : public IFp4GemmRunner {
 public:
  Fp4GemmRunner(FP4GemmBackend backend, FP4GemmType type, DataType output);

  void gemm(void* D, const void* A, const void* B, const void* input_sf, const void* weight_sf,
            const float* global_sf, int m, int n, int k, int batch_count,
            const Fp4GemmConfig& config, void* workspace, size_t workspaceBytes,
            Stream stream) const override;
  size_t getWorkspaceSize(int m, int n, int k, int batch_count) const override;
  std::vector<Fp4GemmConfig> getConfigs() const override;
  FP4GemmBackend getBackendType() const override;
  bool supportsGemmType(FP4GemmType type) const override;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

/// Throws unless T is float, __half or __nv_bfloat16.
template <class T>
DataType output_type() {
  if constexpr (std::is_same_v<T, float> || std::is_same_v<T, __half> ||
                std::is_same_v<T, __nv_bfloat16>) {
    return data_type_of(static_cast<const T*>(nullptr));
  } else {
    throw Error(Error::Kind::Unsupported, "the output type must be float, __half or __nv_bfloat16");
  }
}

namespace cutlass_kernels {

template <class T, FP4GemmType Type = FP4GemmType::W4A4_NVFP4_NVFP4>
struct CutlassFp4GemmRunner : Fp4GemmRunner {
  CutlassFp4GemmRunner() : Fp4GemmRunner(FP4GemmBackend::CUTLASS, Type, output_type<T>()) {}
};

}  // namespace cutlass_kernels

namespace cublaslt_kernels {

template <class T, FP4GemmType Type = FP4GemmType::W4A4_NVFP4_NVFP4>
struct CublasLtFp4GemmRunner : Fp4GemmRunner {
  CublasLtFp4GemmRunner() : Fp4GemmRunner(FP4GemmBackend::CUBLASLT, Type, output_type<T>()) {}
};

}  // namespace cublaslt_kernels

class LOWBIT_API Fp4GemmBackendFactory {
 public:
  template <class T>
  static std::unique_ptr<IFp4GemmRunner> createRunner(
      FP4GemmType type, FP4GemmBackend backend = FP4GemmBackend::CUTLASS) {
    return std::make_unique<Fp4GemmRunner>(backend, type, output_type<T>());
  }

  /// A back end is available if it was built and can run on the current device.
  static std::vector<FP4GemmBackend> getAvailableBackends();
  static bool isBackendAvailable(FP4GemmBackend backend);

  /// cuBLASLt for W4A4 where it is available, and otherwise CUTLASS.
  static FP4GemmBackend getRecommendedBackend(FP4GemmType type);
};

LOWBIT_API const char* name_of(FP4GemmType type);
LOWBIT_API const char* name_of(FP4GemmBackend backend);

/// Runs each shape in the fastest configuration of any back end, on the device that is current
/// when it is made. LOWBIT_LOG_LEVEL=info shows its choices.
class LOWBIT_API Fp4GemmAutotuner {
 public:
  struct Choice {
    FP4GemmBackend backend;
    Fp4GemmConfig config;
    float microseconds;
  };

  Fp4GemmAutotuner(FP4GemmType type, DataType output);

  /// As IFp4GemmRunner::gemm, except that the first call with a shape times every candidate on the
  /// operands, and waits. In a capture, a new shape runs untuned on the recommended back end.
  void gemm(void* D, const void* A, const void* B, const void* input_sf, const void* weight_sf,
            const float* global_sf, int m, int n, int k, int batch_count, void* workspace,
            size_t workspaceBytes, Stream stream);

  size_t getWorkspaceSize(int m, int n, int k, int batch_count) const;

  /// The fastest configuration, if the shape has been tuned.
  std::optional<Choice> getChoice(int m, int n, int k, int batch_count) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// NOLINTEND(readability-identifier-naming)

enum class Format {
  NVFP4,  ///< E2M1, with a UE4M3 scale for each 16 values and a global scale.
  MXFP4,  ///< E2M1, with a UE8M0 scale for each 32 values.
  MXFP8,  ///< E4M3, with a UE8M0 scale for each 32 values.
};

/// The sizes of `batch_count` matrices of `rows` x `k`. K is a multiple of the format's block.
LOWBIT_API size_t value_bytes(Format format, int rows, int k, int batch_count = 1);
LOWBIT_API size_t scale_bytes(Format format, int rows, int k, int batch_count = 1);

// These queue their work, and take device memory. They run on any card.

/// NVFP4's global scale: 448 * 6 over the largest finite magnitude in x, or 1 if that is 0.
LOWBIT_API void compute_global_scale(float* global_scale, const ConstMatrix& x,
                                     Stream stream = nullptr);

/// The alpha that undoes two global scales: 1 / (input_scale * weight_scale).
LOWBIT_API void compute_alpha(float* alpha, const float* input_scale, const float* weight_scale,
                              Stream stream = nullptr);

/// Writes the values and the tiled, padded scales of x, whose rows are `batch_count` matrices one
/// after another. `global_scale` is for NVFP4, and null for the other formats.
LOWBIT_API void quantize(Format format, void* values, void* scales, const ConstMatrix& x,
                         const float* global_scale = nullptr, int batch_count = 1,
                         Stream stream = nullptr);

}  // namespace lowbit::fp4_gemm
