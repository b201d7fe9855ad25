#include "fp4/backend.h"

namespace lowbit::fp4_gemm {
namespace cublaslt_kernels {

#ifdef LOWBIT_FP4_CUBLASLT
std::string unavailable_reason(const Card& card);
std::unique_ptr<GemmImpl> open(FP4GemmType type, const Card& card);
#else
std::string unavailable_reason(const Card&) {
  return "the cuBLASLt back end was not built; configure lowbit with -DLOWBIT_FP4_CUBLASLT=ON";
}
constexpr decltype(Backend::open) open = nullptr;
#endif

}  // namespace cublaslt_kernels

Backend cublaslt_backend() {
  return {FP4GemmBackend::CUBLASLT, "cuBLASLt",
          [](FP4GemmType type) { return type == FP4GemmType::W4A4_NVFP4_NVFP4; },
          cublaslt_kernels::unavailable_reason, cublaslt_kernels::open};
}

}  // namespace lowbit::fp4_gemm
