// The boxed kernels that the bridge registers for PyTorch's CUDA dispatch keys. bridge/routes.py
// decides which operator gets which.

#include <ATen/native/ConvUtils.h>
#include <c10/core/DeviceGuard.h>
#include <c10/core/impl/LocalDispatchKeySet.h>

#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "adaptations/adaptations.h"
#include "common/library.h"
#include "common/operator.h"
#include "dispatch/cuda_checks.h"
#include "fallback/fallback.h"
#include "random/operators.h"

namespace softwarp::bridge {
namespace {

using torch::jit::Stack;

/// Runs the CPU kernel.
struct FallbackKernel : c10::OperatorKernel {
  Operator op;

  explicit FallbackKernel(Operator bridged) : op(std::move(bridged)) {}

  void operator()(const c10::OperatorHandle& /*handle*/, c10::DispatchKeySet /*keys*/,
                  Stack* stack) const {
    const Call call(op, torch::jit::last(*stack, op.schema().arguments().size()));
    const c10::Device card = common_device(call);
    if (op.cuda_check != nullptr) op.cuda_check(call);
    cpu_fallback(op, card, *stack);
  }
};

/// Leaves a convolution, or its backward, to PyTorch if it would call cuDNN. Its other backends
/// launch kernels without going through the dispatcher, so they get the fallback.
struct ConvolutionKernel : FallbackKernel {
  using FallbackKernel::FallbackKernel;

  static bool goes_to_cudnn(const Call& call) {
    const auto list = [&](std::string_view name) {
      std::vector<c10::SymInt> items;
      for (const c10::IValue& item : call[name].toListRef()) items.push_back(item.toSymInt());
      return items;
    };
    try {
      const at::native::ConvBackend backend = at::native::select_conv_backend(
          call.tensor("input"), call.tensor("weight"), std::nullopt, list("stride"),
          list("padding"), list("dilation"), call["transposed"].toBool(), list("output_padding"),
          call["groups"].toSymInt(), std::nullopt);
      return backend == at::native::ConvBackend::Cudnn ||
             backend == at::native::ConvBackend::CudnnTranspose;
    } catch (const c10::Error&) {
      return false;  // The CPU kernel reports the invalid argument.
    }
  }

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): it is called by its own type.
  void operator()(const c10::OperatorHandle& handle, c10::DispatchKeySet keys, Stack* stack) const {
    const Call call(op, torch::jit::last(*stack, op.schema().arguments().size()));
    if (!goes_to_cudnn(call)) return FallbackKernel::operator()(handle, keys, stack);
    const c10::DeviceGuard device_guard(call.tensor("input").device());
    handle.callBoxedForDispatchKey(c10::DispatchKey::CompositeExplicitAutograd, *stack);
  }
};

/// Runs one of the bridge's own random operators.
struct RandomKernel : c10::OperatorKernel {
  Operator op;
  rng::RandomOperator run = rng::find_random_operator(op.base_name());

  explicit RandomKernel(Operator bridged) : op(std::move(bridged)) {}

  void operator()(const c10::OperatorHandle& /*handle*/, c10::DispatchKeySet /*keys*/,
                  Stack* stack) const {
    const c10::impl::ExcludeDispatchKeyGuard excluded_keys(
        c10::autograd_dispatch_keyset_with_ADInplaceOrView);
    const size_t count = op.schema().arguments().size();
    const Call call(op, torch::jit::last(*stack, count));
    const c10::DeviceGuard device_guard(common_device(call));
    Values results = run(call);
    torch::jit::drop(*stack, count);
    for (c10::IValue& result : results) stack->push_back(std::move(result));
  }
};

/// Runs PyTorch's composite kernel, which decomposes the operator into others.
struct CompositeKernel : c10::OperatorKernel {
  Operator op;
  c10::DispatchKey key;

  CompositeKernel(Operator bridged, c10::DispatchKey composite)
      : op(std::move(bridged)), key(composite) {}

  void operator()(const c10::OperatorHandle& handle, c10::DispatchKeySet /*keys*/,
                  Stack* stack) const {
    // This composite calls the `out` overload, which may accept CPU scalars.
    if (op.checks_devices && key == c10::DispatchKey::CompositeExplicitAutogradNonFunctional) {
      common_device(Call(op, torch::jit::last(*stack, op.schema().arguments().size())));
    }
    handle.callBoxedForDispatchKey(key, *stack);
  }
};

void refuse(const c10::OperatorHandle& handle, Stack* /*stack*/) {
  refuse_operator(c10::toString(handle.operator_name()),
                  "is not supported: PyTorch has only a GPU kernel for it, with no PTX to run");
}

template <class Kernel, class... Settings>
c10::KernelFunction boxed(Settings... settings) {
  return c10::KernelFunction::makeFromBoxedFunctor(
      std::make_unique<Kernel>(std::move(settings)...));
}

c10::KernelFunction make_kernel(std::string_view route, Operator op) {
  if (route == "fallback") return boxed<FallbackKernel>(std::move(op));
  if (route == "convolution") return boxed<ConvolutionKernel>(std::move(op));
  if (route == "random") return boxed<RandomKernel>(std::move(op));
  if (route == "refuse") return c10::KernelFunction::makeFromBoxedFunction<refuse>();
  return boxed<CompositeKernel>(std::move(op), c10::parseDispatchKey(std::string(route)));
}

/// Hides the warning that PyTorch gives for each overridden kernel.
struct IgnoreWarnings : c10::WarningHandler {
  void process(const c10::Warning& /*warning*/) override {}
};

}  // namespace
}  // namespace softwarp::bridge

/// Permanently replaces an overload's kernel for the dispatch key `key`. `route` is "fallback",
/// "convolution", "random", "refuse" or the name of a composite dispatch key. Returns null, or an
/// error message.
extern "C" [[gnu::visibility("default")]] const char* softwarp_register_kernel(
    const char* name, const char* overload, const char* key, const char* route, bool checks_devices,
    bool widens) {
  using namespace softwarp::bridge;
  static auto& registrations = *new std::vector<c10::RegistrationHandleRAII>;
  static std::string failure;
  try {
    IgnoreWarnings ignore;
    const c10::WarningUtils::WarningHandlerGuard quiet(&ignore);
    c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
    const c10::DispatchKey cuda_key = c10::parseDispatchKey(key);
    const c10::DispatchKey cpu_key = c10::toRuntimePerBackendFunctionalityKey(
        c10::toFunctionalityKey(cuda_key), c10::BackendComponent::CPUBit);
    Operator op{dispatcher.findSchemaOrThrow(name, overload), cpu_key, checks_devices, widens};
    if (cuda_key == c10::DispatchKey::CUDA) op.cuda_check = find_cuda_check(op.base_name());
    op.adaptation = find_adaptation(op.base_name());
    registrations.push_back(dispatcher.registerImpl(op.name(), cuda_key, make_kernel(route, op),
                                                    std::nullopt, nullptr, "Softwarp's bridge"));
    return nullptr;
  } catch (const std::exception& error) {
    failure = error.what();
    return failure.c_str();
  }
}
