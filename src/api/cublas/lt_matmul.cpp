#include "api/cublas/handle.h"
#include "api/cublas/lt_plan.h"
#include "api/cublas/tensor_cores.h"
#include "support/device_address.h"

namespace softwarp::api::cublas {
namespace {

using hostmath::BlockScales;
using hostmath::FusedGemm;

/// A matmul that needs more than a bias and an activation.
struct FusedMatmul {
  Plan plan;
  Operand alphas;
  Operand betas;

  void declare(Call& call) const {
    const MatmulSettings& s = plan.settings;
    const FusedGemm& f = plan.fused;
    call.read(alphas);
    call.read(betas);
    f.aux_use == FusedGemm::Aux::Write ? call.write(plan.aux) : call.read(plan.aux);
    call.write(plan.bias_gradient);
    if (f.gradient == FusedGemm::Gradient::OfA) call.read(inputs[0]);
    if (f.gradient == FusedGemm::Gradient::OfB) call.read(inputs[1]);
    declare(call, "the scales of A", f.a_scales, Use::Read);
    declare(call, "the scales of B", f.b_scales, Use::Read);
    declare(call, "the output scales of D", f.d_scales, Use::Write);
    const auto check_scalar = [&](const char* name, const void* scalar, Use use) {
      if (scalar != nullptr) call.check(name, {scalar, Type::F32}, 1, use);
    };
    check_scalar("the scale of C", s.scales[kC], Use::Read);
    check_scalar("the scale of D", s.scales[kD], Use::Read);
    check_scalar("the auxiliary scale", s.scales[kAux], Use::Read);
    check_scalar("the amax of D", s.d_amax, Use::Write);
    check_scalar("the auxiliary amax", s.aux_amax, Use::Write);
  }

  void declare(const Call& call, const char* name, const BlockScales& scales, Use use) const {
    if (scales.kind == BlockScales::Kind::PerTensor) {
      if (scales.data != nullptr) call.check(name, {scales.data, Type::F32}, 1, use);
      return;
    }
    if (scales.kind != BlockScales::Kind::PerVector &&
        reinterpret_cast<uintptr_t>(scales.data) % 16 != 0) {
      throw Error(Status::InvalidValue, "{} are not aligned to 16 bytes", name);
    }
    call.check(name, {scales.data, Type::F32}, scales.bytes() / 4 * plan.gemm.count, use);
  }

  [[nodiscard]] FusedGemm item(int64_t index) const {
    const auto scale = [&](ScaledMatrix which) {
      const auto* const scalar = static_cast<const float*>(plan.settings.scales.at(which));
      return scalar == nullptr ? 1 : *host_address(scalar);
    };
    FusedGemm f = plan.fused;
    f.gemm = plan.gemm.item(index);
    f.gemm.a = inputs[0].item(index);
    f.gemm.b = inputs[1].item(index);
    f.alphas = alphas.item(index);
    f.betas = betas.item(index);
    f.c_scale = scale(kC);
    f.d_scale = scale(kD);
    f.aux_scale = scale(kAux);
    f.aux = plan.aux.item(index);
    f.bias_gradient = plan.bias_gradient.item(index);
    for (BlockScales* each : {&f.a_scales, &f.b_scales, &f.d_scales}) {
      if (each->kind != BlockScales::Kind::PerTensor) each->data += index * each->bytes();
    }
    return f;
  }

  void operator()() const {
    hostmath::Maxima maxima;
    for (int64_t i = 0; i < plan.gemm.count; ++i) maxima.include(multiply(item(i)));
    const MatmulSettings& s = plan.settings;
    if (s.d_amax != nullptr) *static_cast<float*>(host_address(s.d_amax)) = maxima.output;
    if (s.aux_amax != nullptr) *static_cast<float*>(host_address(s.aux_amax)) = maxima.input;
  }

  /// A bias gradient reads A or B even if alpha is zero.
  std::array<Operand, 2> inputs = {plan.gemm.a, plan.gemm.b};
};

/// A vector of alphas or betas, with one for each row of D.
Operand row_factors(const char* name, const Plan& plan, const void* data, int64_t stride) {
  const BatchedGemm& gemm = plan.gemm;
  Operand factors = vector(name, {data, plan.scale}, gemm.a.matrix.rows);
  factors.matrix.columns = gemm.b.matrix.columns;
  factors.stride = stride;
  return factors;
}

bool is_plain(const Plan& plan) {
  return plan.fused.aux_use == FusedGemm::Aux::None &&
         plan.fused.gradient == FusedGemm::Gradient::None && !is_narrow(plan.types().a) &&
         plan.settings.pointer_mode <= CUBLASLT_POINTER_MODE_DEVICE;
}

void submit_fused(Call& call, const Plan& plan, const void* alpha, const void* beta) {
  FusedMatmul fused{plan, {}, {}};
  const int32_t mode = plan.settings.pointer_mode;
  if (mode > CUBLASLT_POINTER_MODE_DEVICE) {
    fused.alphas = row_factors("alpha", plan, alpha, plan.settings.alpha_vector_stride);
  }
  if (mode == CUBLASLT_POINTER_MODE_DEVICE_VECTOR) fused.betas = row_factors("beta", plan, beta, 0);
  fused.plan.gemm.declare(call);
  fused.declare(call);
  plan.gemm.submit_counted(call, fused);
}

}  // namespace

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t descriptor,
                              const void* alpha, const void* a, cublasLtMatrixLayout_t a_layout,
                              const void* b, cublasLtMatrixLayout_t b_layout, const void* beta,
                              const void* c, cublasLtMatrixLayout_t c_layout, void* d,
                              cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t* algorithm, void* /*workspace*/,
                              size_t /*workspace_bytes*/, cudaStream_t stream) {
  check_handle(handle);
  Call call(stream, "cublasLtMatmul", false);
  Plan plan =
      make_plan(call.sm(), descriptor, {a_layout, a}, {b_layout, b}, {c_layout, c}, {d_layout, d});
  if (algorithm != nullptr) check_algorithm(algorithm);
  BatchedGemm& gemm = plan.gemm;
  if (gemm.empty()) return CUBLAS_STATUS_SUCCESS;
  gemm.accumulation = tensor_core_accumulation(
      call, gemm, static_cast<cublasComputeType_t>(plan.settings.compute_type),
      plan.settings.fast_accumulation != 0);

  const int32_t mode = plan.settings.pointer_mode;
  const bool on_device = mode == CUBLASLT_POINTER_MODE_DEVICE;
  if (mode <= CUBLASLT_POINTER_MODE_DEVICE) {
    gemm.alpha = call.scalar("alpha", {alpha, plan.scale}, on_device);
  }
  if (mode == CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_ZERO) {
    gemm.beta = Number(0);
  } else if (mode != CUBLASLT_POINTER_MODE_DEVICE_VECTOR) {
    gemm.beta = call.scalar("beta", {beta, plan.scale}, on_device);
  }
  if (is_plain(plan)) {
    gemm.declare(call);
    gemm.submit_counted(call, gemm);
  } else {
    submit_fused(call, plan, alpha, beta);
  }
  return CUBLAS_STATUS_SUCCESS;
}

}  // namespace softwarp::api::cublas
