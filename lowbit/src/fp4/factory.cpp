#include <algorithm>

#include "common/errors.h"
#include "fp4/backend.h"

namespace lowbit::fp4_gemm {

// Each is defined in its folder's backend.cpp.
Backend cublaslt_backend();
Backend cutlass_backend();

const std::vector<Backend>& backends() {
  static const std::vector<Backend> all{cublaslt_backend(), cutlass_backend()};
  return all;
}

namespace {

std::string unavailable_reason(const Backend& backend, const Card& card) {
  if (card.capability >= 100) return backend.unavailable_reason(card);
  return "FP4 needs a Blackwell card (sm_100 or later), but device " + std::to_string(card.device) +
         " is sm_" + std::to_string(card.capability);
}

bool has_device() {
  int count = 0;
  if (cudaGetDeviceCount(&count) == cudaSuccess) return count > 0;
  cudaGetLastError();
  return false;
}

bool available(const Backend& backend) {
  return has_device() && unavailable_reason(backend, Card::current()).empty();
}

}  // namespace

const Backend& find_backend(FP4GemmBackend id) {
  for (const Backend& backend : backends()) {
    if (backend.id == id) return backend;
  }
  fail(Error::Kind::InvalidArgument, "invalid back end ", static_cast<int>(id));
}

const char* name_of(FP4GemmBackend backend) { return find_backend(backend).name; }

void require_usable(const Backend& backend, FP4GemmType type, const Card& card) {
  const char* name = name_of(type);
  if (!backend.supports(type)) fail(Error::Kind::Unsupported, backend.name, " has no ", name);
  const std::string cause = unavailable_reason(backend, card);
  if (!cause.empty()) fail(Error::Kind::Unsupported, cause);
}

std::vector<FP4GemmBackend> Fp4GemmBackendFactory::getAvailableBackends() {
  std::vector<FP4GemmBackend> found;
  for (const Backend& backend : backends()) {
    if (available(backend)) found.push_back(backend.id);
  }
  std::sort(found.begin(), found.end());
  return found;
}

bool Fp4GemmBackendFactory::isBackendAvailable(FP4GemmBackend backend) {
  return available(find_backend(backend));
}

FP4GemmBackend Fp4GemmBackendFactory::getRecommendedBackend(FP4GemmType type) {
  for (const Backend& backend : backends()) {
    if (backend.supports(type) && available(backend)) return backend.id;
  }
  return FP4GemmBackend::CUTLASS;  // Creating its runner reports why it cannot run.
}

}  // namespace lowbit::fp4_gemm
