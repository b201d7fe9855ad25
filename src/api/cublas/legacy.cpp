#include "api/cublas/legacy.h"

#include <atomic>
#include <cctype>
#include <string_view>

#include "api/arguments/handles.h"
#include "api/entry/status_codes.h"
#include "api/runtime/declarations.h"
#include "hostmath/openblas/openblas.h"

namespace softwarp::api::cublas {
namespace {

std::atomic<cudaStream_t> kernel_stream = nullptr;
std::atomic<cublasStatus_t> last_status = CUBLAS_STATUS_SUCCESS;

/// The enumerators count up from 0, in the order of `letters`.
template <class Enumerator>
Enumerator parse_option(std::string_view letters, char letter) {
  const size_t position = letters.find(std::toupper(static_cast<unsigned char>(letter)));
  if (position == std::string_view::npos) {
    throw Error(Status::InvalidValue, "invalid option {:?}; expected one of the letters {}", letter,
                letters);
  }
  return static_cast<Enumerator>(position);
}

}  // namespace

void call_without_handle(const char* name, const std::function<void(Call&)>& routine) {
  try {
    Call call(kernel_stream, name, false);
    hostmath::openblas::load();
    routine(call);
  } catch (const Error& error) {
    last_status = static_cast<cublasStatus_t>(status_code(entry::Family::Cublas, error.status()));
    throw;
  }
}

BlasChar::operator Op() const { return parse_option<Op>("NTC", letter); }
BlasChar::operator Fill() const { return parse_option<Fill>("LU", letter); }
BlasChar::operator Side() const { return parse_option<Side>("LR", letter); }
BlasChar::operator Diagonal() const { return parse_option<Diagonal>("NU", letter); }

// Optional: any routine initialises the library.
cublasStatus_t cublasInit() {
  call_without_handle("cublasInit", [](Call&) {});
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasShutdown() {
  refuse_after_fork();
  wait_before_destroying(runtime_context());
  kernel_stream = nullptr;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetError() { return last_status.exchange(CUBLAS_STATUS_SUCCESS); }

cublasStatus_t cublasGetVersion_v1(int* version) {
  return cublas::cublasGetVersion_v2(nullptr, version);
}

cublasStatus_t cublasSetKernelStream(cudaStream_t stream) {
  kernel_stream = stream;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasAlloc(int count, int size, void** pointer) {
  require(count > 0 && size > 0, "n and elemSize must be positive, not {} and {}", count, size);
  runtime::cudaMalloc(pointer, static_cast<size_t>(count) * size);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasFree(void* pointer) {
  runtime::cudaFree(pointer);
  return CUBLAS_STATUS_SUCCESS;
}

}  // namespace softwarp::api::cublas
