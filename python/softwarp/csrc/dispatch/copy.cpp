// Overrides the DispatchStub of copy_. Native operators such as addmm make their copies through the
// stub, without going through the dispatcher.

#include <ATen/TensorIterator.h>
#include <ATen/native/Copy.h>

#include "adaptations/casts.h"
#include "common/operator.h"
#include "common/stream.h"
#include "fallback/fallback.h"

namespace softwarp::bridge {
namespace {

at::native::copy_fn native_copy = nullptr;

/// Whether PyTorch's own code does this copy with cudaMemcpyAsync. Between host and card it always
/// does, and calls the stub again for any change of dtype or layout. It would launch a kernel only
/// within a card, or between peers.
bool is_transfer(const at::Tensor& to, const at::Tensor& from) {
  if (!to.is_cuda() || !from.is_cuda()) return true;
  return to.device() != from.device() && to.dtype() == from.dtype() && to.is_contiguous() &&
         from.is_contiguous() && to.sizes() == from.sizes() && to.is_conj() == from.is_conj() &&
         to.is_neg() == from.is_neg();
}

void copy(at::TensorIterator& operands, bool non_blocking) {
  static const Operator& op =
      *new Operator{.handle = c10::Dispatcher::singleton().findSchemaOrThrow("aten::copy_", ""),
                    .cpu_key = c10::DispatchKey::CPU,
                    .adaptation = copy_with_casts};
  const at::Tensor& to = operands.tensor(0);
  at::Tensor from = operands.tensor(1);
  if (is_transfer(to, from)) {
    native_copy(operands, non_blocking);
    check_graph_errors();
    return;
  }
  if (to.device() != from.device()) {
    const at::Tensor packed = from.resolve_conj().resolve_neg().contiguous();
    from = packed.to(to.device(), packed.scalar_type(), false, false, at::MemoryFormat::Contiguous);
  }
  torch::jit::Stack stack = {to, from, false};
  cpu_fallback(op, to.device(), stack);
}

}  // namespace
}  // namespace softwarp::bridge

extern "C" [[gnu::visibility("default")]] void softwarp_override_copy_stub() {
  using namespace softwarp::bridge;
  if (native_copy != nullptr) return;
  // DispatchStub has no getter for the CUDA kernel, but a DispatchStubImpl is its only member.
  static_assert(sizeof at::native::copy_stub == sizeof(at::native::DispatchStubImpl));
  const auto& table = reinterpret_cast<at::native::DispatchStubImpl&>(at::native::copy_stub);
  native_copy = reinterpret_cast<at::native::copy_fn>(table.cuda_dispatch_ptr);
  at::native::copy_stub.set_cuda_dispatch_ptr(copy);
}
