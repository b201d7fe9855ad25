#include "loader/passthrough/gemm_call.h"

#include <cublasLt.h>
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <bit>

namespace softwarp::loader {
namespace {

using observe::trace::Frame;
using observe::trace::Gemm;
using observe::trace::Signature;
using observe::trace::Site;

struct Type {
  cudaDataType code;
  std::string_view name;
  char letter = 0;  ///< As in cublasSgemm.
};

constexpr std::array<Type, 11> kTypes{{
    {CUDA_R_32F, "fp32", 'S'},
    {CUDA_R_64F, "fp64", 'D'},
    {CUDA_R_16F, "fp16", 'H'},
    {CUDA_C_32F, "complex64", 'C'},
    {CUDA_C_64F, "complex128", 'Z'},
    {CUDA_R_16BF, "bf16"},
    {CUDA_R_8I, "int8"},
    {CUDA_C_8I, "complex-int8"},
    {CUDA_R_8F_E4M3, "fp8-e4m3"},
    {CUDA_R_8F_E5M2, "fp8-e5m2"},
    {CUDA_R_4F_E2M1, "fp4"},
}};

template <class Key>
void set_type(Gemm& gemm, Key Type::* member, Key wanted) {
  const auto* type = std::ranges::find(kTypes, wanted, member);
  gemm.type = type == kTypes.end() ? "other" : type->name;
  gemm.complex = gemm.type.starts_with("complex");
}

/// Looks `symbol` up in the same library as `site`: a process may hold several copies of cuBLAS.
template <class Function>
Function* sibling_function(const Site& site, const char* symbol) {
  thread_local const Site* known_site = nullptr;
  thread_local void* known = nullptr;
  if (known_site != &site) {
    Dl_info info{};
    void* library =
        dladdr(site.target, &info) != 0 ? dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
    known = library != nullptr ? dlsym(library, symbol) : nullptr;
    known_site = &site;
  }
  return reinterpret_cast<Function*>(known);
}

template <class Result>
Result argument(const Site& site, const Frame& frame, std::string_view name) {
  return std::bit_cast<Result>(site.signature->parameter(name)->field(frame));
}

std::optional<GemmCall> read_matmul(const Site& site, const Frame& frame) {
  auto* const get = sibling_function<decltype(cublasLtMatrixLayoutGetAttribute)>(
      site, "cublasLtMatrixLayoutGetAttribute");
  bool known = get != nullptr;
  const auto read = [&](std::string_view name, cublasLtMatrixLayoutAttribute_t what, auto value) {
    auto* layout = argument<cublasLtMatrixLayout_t>(site, frame, name);
    size_t written = 0;
    known = known && layout != nullptr &&
            get(layout, what, &value, sizeof value, &written) == CUBLAS_STATUS_SUCCESS;
    return value;
  };
  GemmCall call{{}, argument<cudaStream_t>(site, frame, "stream")};
  Gemm& gemm = call.gemm;
  gemm.m = read("Ddesc", CUBLASLT_MATRIX_LAYOUT_ROWS, int64_t{});
  gemm.n = read("Ddesc", CUBLASLT_MATRIX_LAYOUT_COLS, int64_t{});
  gemm.batch = read("Ddesc", CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, int32_t{});
  const int64_t rows = read("Adesc", CUBLASLT_MATRIX_LAYOUT_ROWS, int64_t{});
  gemm.k = rows != gemm.m ? rows : read("Adesc", CUBLASLT_MATRIX_LAYOUT_COLS, int64_t{});
  set_type(gemm, &Type::code, read("Adesc", CUBLASLT_MATRIX_LAYOUT_TYPE, CUDA_R_32F));
  return known ? std::optional(call) : std::nullopt;
}

}  // namespace

bool is_gemm(const Signature& signature) {
  const std::string_view name = signature.name;
  const auto has = [&](const char* parameter) { return signature.parameter(parameter) != nullptr; };
  return name == "cublasLtMatmul" ||
         (name.starts_with("cublas") && !name.starts_with("cublasXt") &&
          name.find("emm") != std::string_view::npos &&
          std::ranges::all_of(std::array{"handle", "transb", "m", "n", "k"}, has));
}

std::optional<GemmCall> read_gemm(const Site& site, const Frame& frame) {
  const Signature& signature = *site.signature;
  if (signature.name == "cublasLtMatmul") return read_matmul(site, frame);

  GemmCall call;
  auto* const get_stream =
      sibling_function<decltype(cublasGetStream_v2)>(site, "cublasGetStream_v2");
  auto* handle = argument<cublasHandle_t>(site, frame, "handle");
  if (get_stream == nullptr || handle == nullptr ||
      get_stream(handle, &call.stream) != CUBLAS_STATUS_SUCCESS) {
    return std::nullopt;
  }
  const auto number = [&](std::string_view name) { return argument<int64_t>(site, frame, name); };
  call.gemm = {"", number("m"), number("n"), number("k")};
  if (signature.parameter("batchCount") != nullptr) call.gemm.batch = number("batchCount");
  if (signature.parameter("Atype") != nullptr) {
    set_type(call.gemm, &Type::code, static_cast<cudaDataType>(number("Atype")));
  } else {
    set_type(call.gemm, &Type::letter, signature.name[std::strlen("cublas")]);
  }
  return call;
}

}  // namespace softwarp::loader
