// The C functions under python/lowbit/fp4.py, which is installed with the library and is their only
// caller. They are not a public interface.

#include <strings.h>

#include <optional>

#include "common/c_calls.h"
#include "common/errors.h"
#include "fp4/backend.h"

using namespace lowbit;
using namespace lowbit::fp4_gemm;

namespace {

/// Holds one of the two.
struct Engine {
  std::optional<Fp4GemmRunner> runner;
  std::optional<Fp4GemmAutotuner> tuner;
};

FP4GemmBackend backend_named(const char* name, FP4GemmType type) {
  if (name == nullptr) return Fp4GemmBackendFactory::getRecommendedBackend(type);
  std::string known;
  for (const Backend& backend : backends()) {
    if (strcasecmp(name, backend.name) == 0) return backend.id;
    known += backend.name + std::string(", ");
  }
  fail(Error::Kind::InvalidArgument, "invalid back end '", name, "'; use ", known, "or auto");
}

using Receiver = void (*)(const char*);

}  // namespace

extern "C" {

LOWBIT_API int lowbit_fp4_backends(Receiver receive) {
  return guard([&] {
    for (const auto id : Fp4GemmBackendFactory::getAvailableBackends()) receive(name_of(id));
  });
}

LOWBIT_API int lowbit_fp4_open(void** engine, const char* backend, FP4GemmType type,
                               DataType output) {
  return guard([&] {
    auto made = std::make_unique<Engine>();
    if (backend != nullptr && strcasecmp(backend, "auto") == 0) {
      made->tuner.emplace(type, output);
    } else {
      made->runner.emplace(backend_named(backend, type), type, output);
    }
    *engine = made.release();
  });
}

LOWBIT_API int lowbit_fp4_configs(const void* engine, Receiver receive) {
  return guard([&] {
    const auto& runner = static_cast<const Engine*>(engine)->runner;
    require(runner.has_value(), "the autotuner has no configurations of its own");
    for (const Fp4GemmConfig& config : runner->getConfigs()) receive(config.name.c_str());
  });
}

LOWBIT_API int lowbit_fp4_workspace_bytes(const void* engine, int m, int n, int k, int batches,
                                          size_t* bytes) {
  return guard([&] {
    const auto& [runner, tuner] = *static_cast<const Engine*>(engine);
    *bytes = runner ? runner->getWorkspaceSize(m, n, k, batches)
                    : tuner->getWorkspaceSize(m, n, k, batches);
  });
}

LOWBIT_API int lowbit_fp4_gemm(void* engine, void* d, const void* a, const void* b,
                               const void* a_scales, const void* b_scales, const float* alpha,
                               int m, int n, int k, int batches, const char* config,
                               void* workspace, size_t bytes, Stream stream) {
  return guard([&] {
    auto& [runner, tuner] = *static_cast<Engine*>(engine);
    if (runner) {
      runner->gemm(d, a, b, a_scales, b_scales, alpha, m, n, k, batches, {config}, workspace, bytes,
                   stream);
    } else {
      require(*config == '\0', "the autotuner takes no configuration");
      tuner->gemm(d, a, b, a_scales, b_scales, alpha, m, n, k, batches, workspace, bytes, stream);
    }
  });
}

LOWBIT_API int lowbit_fp4_scale_bytes(Format format, int rows, int k, int batches, size_t* bytes) {
  return guard([&] { *bytes = scale_bytes(format, rows, k, batches); });
}

LOWBIT_API int lowbit_fp4_global_scale(float* scale, const orth_matrix_t* x, Stream stream) {
  return guard([&] { compute_global_scale(scale, from_c(*x), stream); });
}

LOWBIT_API int lowbit_fp4_alpha(float* alpha, const float* a, const float* b, Stream stream) {
  return guard([&] { compute_alpha(alpha, a, b, stream); });
}

LOWBIT_API int lowbit_fp4_quantize(Format format, void* values, void* scales,
                                   const orth_matrix_t* x, const float* global_scale, int batches,
                                   Stream stream) {
  return guard(
      [&] { quantize(format, values, scales, from_c(*x), global_scale, batches, stream); });
}
}
