#include "fallback/cpu_call.h"

#include <c10/core/impl/LocalDispatchKeySet.h>

#include <utility>

#include "common/float_mode.h"
#include "fallback/widening.h"

namespace softwarp::bridge {
namespace {

/// Whether every CPU kernel handles this layout of `out`: contiguous, or that of the first input.
bool has_usual_layout(const at::Tensor& out, const c10::IValue& first) {
  if (out.is_contiguous()) return true;
  if (!is_plain_tensor(first) || !out.is_non_overlapping_and_dense()) return false;
  const at::Tensor& input = first.toTensor();
  return out.strides() == input.strides() || out.is_contiguous(input.suggest_memory_format());
}

/// Some CPU kernels (gelu, avg_pool3d) ignore the strides of `out`, which CUDA kernels respect. So
/// outputs of any other layout go through a contiguous copy.
void call_with_contiguous_outputs(const Operator& op, Values& values) {
  std::vector<std::pair<at::Tensor, at::Tensor>> staged;
  for (size_t i = 0; i < values.size(); ++i) {
    if (!op.schema().arguments()[i].is_out() || !is_plain_tensor(values[i])) continue;
    if (has_usual_layout(values[i].toTensor(), values[0])) continue;
    staged.emplace_back(values[i].toTensor(), values[i].toTensor().contiguous());
    values[i] = staged.back().second;
  }
  (op.adaptation != nullptr ? op.adaptation : call_or_widen)(op, values);
  for (const auto& [out, packed] : staged) {
    if (out.sizes() != packed.sizes()) out.resize_(packed.sizes());
    out.copy_(packed);
    for (c10::IValue& result : values) {
      if (result.isTensor() && result.toTensor().is_same(packed)) result = out;
    }
  }
}

}  // namespace

void call_cpu_kernel(const Operator& op, Values& values) {
  const c10::impl::ExcludeDispatchKeyGuard excluded_keys(
      c10::autograd_dispatch_keyset_with_ADInplaceOrView | c10::autocast_dispatch_keyset);
  const DefaultFloatMode mode;
  try {
    call_with_contiguous_outputs(op, values);
  } catch (c10::NotImplementedError& error) {
    error.add_context(c10::str("softwarp: ", op.name(), " runs on PyTorch's CPU kernel"));
    throw;
  }
}

}  // namespace softwarp::bridge
