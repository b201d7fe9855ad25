#include "common/errors.h"
#include "common/operands.h"
#include "fp4/backend.h"
#include "fp4/checks.h"

namespace lowbit::fp4_gemm {

struct Fp4GemmRunner::State {
  size_t index_of(const Fp4GemmConfig& config, const Shape& shape) const {
    if (config.name.empty()) return impl->default_config(shape);
    const std::vector<Fp4GemmConfig>& all = impl->configs();
    for (size_t i = 0; i < all.size(); ++i) {
      if (all[i].name == config.name) return i;
    }
    std::string names;
    for (const Fp4GemmConfig& known : all) names += (names.empty() ? "" : ", ") + known.name;
    fail(Error::Kind::InvalidArgument, backend.name, " has no configuration '", config.name,
         "' for ", name_of(type), " on sm_", card.capability, ", only ", names);
  }

  Backend backend;
  FP4GemmType type;
  DataType output;
  Card card;
  std::unique_ptr<GemmImpl> impl;
};

Fp4GemmRunner::Fp4GemmRunner(FP4GemmBackend backend, FP4GemmType type, DataType output) {
  const Backend& found = find_backend(backend);
  size_of(output);
  const Card card = Card::current();
  require_usable(found, type, card);
  state_ = std::make_shared<State>(State{found, type, output, card, found.open(type, card)});
}

void Fp4GemmRunner::gemm(void* d, const void* a, const void* b, const void* input_sf,
                         const void* weight_sf, const float* global_sf, int m, int n, int k,
                         int batch_count, const Fp4GemmConfig& config, void* workspace,
                         size_t workspace_bytes, Stream stream) const {
  const Problem problem{
      {m, n, k, batch_count}, state_->output, d, a, b, input_sf, weight_sf, global_sf};
  const size_t needed = getWorkspaceSize(m, n, k, batch_count);
  const size_t index = state_->index_of(config, problem.shape);
  if (m == 0) return;
  check_operands(state_->card, state_->type, problem, {workspace, workspace_bytes}, needed);
  state_->impl->run(problem, index, {workspace, needed}, stream);
}

size_t Fp4GemmRunner::getWorkspaceSize(int m, int n, int k, int batch_count) const {
  const Shape shape{m, n, k, batch_count};
  check_shape(state_->type, state_->output, shape);
  return state_->impl->workspace_bytes(shape);
}

std::vector<Fp4GemmConfig> Fp4GemmRunner::getConfigs() const { return state_->impl->configs(); }

FP4GemmBackend Fp4GemmRunner::getBackendType() const { return state_->backend.id; }

bool Fp4GemmRunner::supportsGemmType(FP4GemmType type) const {
  return state_->backend.supports(type);
}

}  // namespace lowbit::fp4_gemm
