#include "fp4/backend.h"

#include <algorithm>
#include <sstream>
#include <tuple>

#include "common/integers.h"
#include "fp4/cutlass/kernels.h"
#include "fp4/formats.h"

namespace lowbit::fp4_gemm {
namespace {

using cutlass_kernels::Kernel;

/// From the smallest tile to the largest.
std::vector<Kernel>& kernels() {
  static std::vector<Kernel> all;
  return all;
}

std::string config_name(const Kernel& kernel) {
  std::ostringstream name;
  name << "tile" << kernel.tile_m << 'x' << kernel.tile_n << 'x' << kernel.tile_k << "_cluster"
       << kernel.cluster_m << 'x' << kernel.cluster_n;
  return name.str();
}

class CutlassGemm : public GemmImpl {
 public:
  CutlassGemm(FP4GemmType type, const Card& card) : multiprocessors_(card.multiprocessors) {
    for (const Kernel& kernel : kernels()) {
      if (kernel.capability == card.capability && kernel.block == traits(traits(type).b).block) {
        kernels_.push_back(kernel);
        configs_.push_back({config_name(kernel)});
      }
    }
  }

  const std::vector<Fp4GemmConfig>& configs() const override { return configs_; }

  /// The largest tile that the problem fills, and that leaves no multiprocessor idle.
  size_t default_config(const Shape& shape) const override {
    for (size_t i = kernels_.size() - 1; i > 0; --i) {
      const Kernel& kernel = kernels_[i];
      const int64_t blocks =
          int64_t{shape.batches} * ceil_div(shape.m, kTileRows) * ceil_div(shape.n, kernel.tile_n);
      const bool filled = shape.m >= kernel.tile_m && shape.n >= kernel.tile_n;
      if (filled && blocks >= multiprocessors_) return i;
    }
    return 0;
  }

  size_t workspace_bytes(const Shape&) const override { return 0; }

  void run(const Problem& problem, size_t config, Workspace, Stream stream) const override {
    check_cuda(kernels_[config].launch(problem, stream), "launch a CUTLASS kernel");
  }

 private:
  int multiprocessors_;
  std::vector<Kernel> kernels_;
  std::vector<Fp4GemmConfig> configs_;
};

std::string unavailable_reason(const Card& card) {
  if (kernels().empty()) {
    return "the CUTLASS back end was not built; configure lowbit with -DLOWBIT_FP4_CUTLASS=ON";
  }
  for (const Kernel& kernel : kernels()) {
    if (kernel.capability == card.capability) return {};
  }
  const std::string number = std::to_string(card.capability);
  if (card.capability != 100 && card.capability != 120) {
    return "the CUTLASS back end runs on sm_100 and sm_120, but not on sm_" + number;
  }
  return "the CUTLASS back end was not built for sm_" + number + "; add " + number +
         " to LOWBIT_FP4_ARCHITECTURES";
}

}  // namespace

bool cutlass_kernels::register_kernel(const Kernel& kernel) noexcept {
  const auto smaller = [](const Kernel& a, const Kernel& b) {
    return std::tie(a.tile_m, a.tile_n, a.tile_k) < std::tie(b.tile_m, b.tile_n, b.tile_k);
  };
  kernels().insert(std::upper_bound(kernels().begin(), kernels().end(), kernel, smaller), kernel);
  return true;
}

Backend cutlass_backend() {
  return {FP4GemmBackend::CUTLASS, "CUTLASS", [](FP4GemmType) { return true; }, unavailable_reason,
          [](FP4GemmType type, const Card& card) -> std::unique_ptr<GemmImpl> {
            return std::make_unique<CutlassGemm>(type, card);
          }};
}

}  // namespace lowbit::fp4_gemm
