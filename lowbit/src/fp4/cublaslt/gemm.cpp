#include <algorithm>

#include "common/errors.h"
#include "fp4/backend.h"
#include "fp4/cublaslt/library.h"
#include "fp4/formats.h"

namespace lowbit::fp4_gemm::cublaslt_kernels {
namespace {

/// How many of the heuristic's results are offered as configurations.
constexpr int kHeuristicResults = 4;
/// What NVIDIA's manual recommends for these cards, and the alignment that it asks for.
constexpr size_t kWorkspaceBytes = size_t{32} << 20;
constexpr size_t kAlignment = 256;

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cublasStatus_t (*)(Handle)>;

template <class Handle, class Create, class... Arguments>
Owned<Handle> make(Create create, cublasStatus_t (*destroy)(Handle), Arguments... arguments) {
  Handle handle = nullptr;
  Library::get().check(create(&handle, arguments...), "create a descriptor");
  return {handle, destroy};
}

cudaDataType cuda_type(DataType type) {
  if (type == DataType::Float32) return CUDA_R_32F;
  return type == DataType::Float16 ? CUDA_R_16F : CUDA_R_16BF;
}

/// A batch of matrices that are contiguous in memory.
struct StridedBatch {
  char* at(int batch) const { return static_cast<char*>(const_cast<void*>(first)) + batch * bytes; }

  uint32_t alignment(int batches) const {
    const size_t bits = reinterpret_cast<size_t>(first) | (batches > 1 ? bytes : 0) | kAlignment;
    return bits & -bits;
  }

  const void* first;
  size_t bytes;
};

/// The descriptors of one call. cuBLASLt is column-major, so it computes D's transpose: its A is
/// the weights, and its B the input. A batch is a loop of cublasLtMatmul calls, since not every
/// release supports batches with block scales.
class Matmul {
 public:
  explicit Matmul(const Problem& problem)
      : problem_(problem),
        shape_(problem.shape),
        weights_{problem.b, value_bytes(Format::NVFP4, shape_.n, shape_.k)},
        input_{problem.a, value_bytes(Format::NVFP4, shape_.m, shape_.k)},
        output_{problem.d, size_of(problem.output) * shape_.m * shape_.n} {
    set(CUBLASLT_MATMUL_DESC_TRANSA, int32_t{CUBLAS_OP_T});
    set(CUBLASLT_MATMUL_DESC_POINTER_MODE, int32_t{CUBLASLT_POINTER_MODE_DEVICE});
    set(CUBLASLT_MATMUL_DESC_A_SCALE_MODE, int32_t{CUBLASLT_MATMUL_MATRIX_SCALE_VEC16_UE4M3});
    set(CUBLASLT_MATMUL_DESC_B_SCALE_MODE, int32_t{CUBLASLT_MATMUL_MATRIX_SCALE_VEC16_UE4M3});
    point_at_scales(0);
  }

  /// The heuristic's result of this rank, or its last if it has fewer.
  cublasLtMatmulAlgo_t choose_algorithm(cublasLtHandle_t handle, int rank,
                                        uint64_t workspace) const {
    const auto preference =
        make(lt_.cublasLtMatmulPreferenceCreate, lt_.cublasLtMatmulPreferenceDestroy);
    const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
      lt_.check(lt_.cublasLtMatmulPreferenceSetAttribute(preference.get(), attribute, &value,
                                                         sizeof value),
                "set a preference");
    };
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, workspace);
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, weights_.alignment(shape_.batches));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, input_.alignment(shape_.batches));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, output_.alignment(shape_.batches));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, output_.alignment(shape_.batches));
    // The other schemes add partial sums in the type of D.
    prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
           uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});

    cublasLtMatmulHeuristicResult_t results[kHeuristicResults];
    int count = 0;
    const cublasStatus_t status =
        lt_.cublasLtMatmulAlgoGetHeuristic(handle, operation_.get(), a_.get(), b_.get(), d_.get(),
                                           d_.get(), preference.get(), rank + 1, results, &count);
    if (status != CUBLAS_STATUS_NOT_SUPPORTED) lt_.check(status, "run its heuristic");
    if (status == CUBLAS_STATUS_NOT_SUPPORTED || count == 0) {
      fail(Error::Kind::Unsupported, "cuBLASLt's heuristic has no algorithm for m=", shape_.m,
           " n=", shape_.n, " k=", shape_.k);
    }
    return results[count - 1].algo;
  }

  void queue(cublasLtHandle_t handle, const cublasLtMatmulAlgo_t& algorithm, const void* zero,
             Workspace workspace, Stream stream) {
    for (int batch = 0; batch < shape_.batches; ++batch) {
      point_at_scales(batch);
      lt_.check(lt_.cublasLtMatmul(handle, operation_.get(), problem_.alpha, weights_.at(batch),
                                   a_.get(), input_.at(batch), b_.get(), zero, output_.at(batch),
                                   d_.get(), output_.at(batch), d_.get(), &algorithm,
                                   workspace.data, workspace.bytes, stream),
                "multiply");
    }
  }

 private:
  template <class T>
  void set(cublasLtMatmulDescAttributes_t attribute, T value) {
    lt_.check(lt_.cublasLtMatmulDescSetAttribute(operation_.get(), attribute, &value, sizeof(T)),
              "describe an NVFP4 GEMM");
  }

  void point_at_scales(int batch) {
    const StridedBatch weights{problem_.b_scales, scale_bytes(Format::NVFP4, shape_.n, shape_.k)};
    const StridedBatch input{problem_.a_scales, scale_bytes(Format::NVFP4, shape_.m, shape_.k)};
    set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, weights.at(batch));
    set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, input.at(batch));
  }

  Owned<cublasLtMatrixLayout_t> layout(cudaDataType type, int rows, int columns) const {
    return make(lt_.cublasLtMatrixLayoutCreate, lt_.cublasLtMatrixLayoutDestroy, type, rows,
                columns, rows);
  }

  const Library& lt_ = Library::get();
  Problem problem_;
  Shape shape_;
  StridedBatch weights_, input_, output_;
  Owned<cublasLtMatmulDesc_t> operation_ = make(
      lt_.cublasLtMatmulDescCreate, lt_.cublasLtMatmulDescDestroy, CUBLAS_COMPUTE_32F, CUDA_R_32F);
  Owned<cublasLtMatrixLayout_t> a_ = layout(CUDA_R_4F_E2M1, shape_.k, shape_.n);
  Owned<cublasLtMatrixLayout_t> b_ = layout(CUDA_R_4F_E2M1, shape_.k, shape_.m);
  Owned<cublasLtMatrixLayout_t> d_ = layout(cuda_type(problem_.output), shape_.n, shape_.m);
};

class CublasLtGemm : public GemmImpl {
 public:
  CublasLtGemm() {
    for (int i = 0; i < kHeuristicResults; ++i)
      configs_.push_back({"heuristic" + std::to_string(i)});
  }

  const std::vector<Fp4GemmConfig>& configs() const override { return configs_; }
  size_t workspace_bytes(const Shape&) const override { return kWorkspaceBytes; }

  void run(const Problem& problem, size_t config, Workspace workspace,
           Stream stream) const override {
    std::align(kAlignment, 1, workspace.data, workspace.bytes);
    Matmul matmul(problem);
    const cublasLtMatmulAlgo_t algorithm =
        matmul.choose_algorithm(handle_.get(), config, workspace.bytes);
    matmul.queue(handle_.get(), algorithm, zero_.get(), workspace, stream);
  }

 private:
  static constexpr float kZero = 0;

  std::vector<Fp4GemmConfig> configs_;
  /// With alpha on the device, beta must be there too.
  DeviceMemory zero_ = upload(&kZero, sizeof kZero);
  Owned<cublasLtHandle_t> handle_ =
      make(Library::get().cublasLtCreate, Library::get().cublasLtDestroy);
};

}  // namespace

std::string unavailable_reason(const Card&) { return Library::get().failure; }

std::unique_ptr<GemmImpl> open(FP4GemmType, const Card&) {
  return std::make_unique<CublasLtGemm>();
}

}  // namespace lowbit::fp4_gemm::cublaslt_kernels
