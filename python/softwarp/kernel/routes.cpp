// The CUDA kernels that the bridge puts in PyTorch's dispatcher. routes.py says which goes where.

#include <ATen/Context.h>

#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "operator.h"
#include "run.h"

namespace softwarp::bridge {
namespace {

using torch::jit::Stack;

/// Whether the operator's CUDA kernel accepts this CPU tensor beside CUDA ones.
bool may_be_on_cpu(const Operator& op, size_t index, const at::Tensor& tensor) {
  const c10::Argument& argument = op.schema().arguments()[index];
  if (!tensor.is_cpu() || op.writes(index)) return false;
  if (op.checks_devices && !argument.kwarg_only()) return false;
  const std::string& name = argument.name();
  return tensor.dim() == 0 || name.starts_with("cpu_") || name == "input_lengths" ||
         name == "target_lengths" || (name == "indices" && argument.type()->cast<c10::ListType>());
}

/// The card that the call is on. Throws PyTorch's usual errors if its tensors are not all there.
c10::Device common_device(const Operator& op, Arguments arguments) {
  std::optional<c10::Device> card;
  for (const c10::IValue& value : arguments) {
    for_each_tensor(value, [&](const at::Tensor& tensor) {
      if (!card && tensor.is_cuda()) card = tensor.device();
    });
    if (!card && value.isDevice()) {
      at::globalContext().lazyInitDevice(c10::kCUDA);
      card = value.toDevice();
    }
  }
  TORCH_CHECK(card.has_value(), "softwarp: ", op.name(), " was called with no CUDA tensor");
  for (size_t i = 0; i < arguments.size(); ++i) {
    for_each_tensor(arguments[i], [&](const at::Tensor& tensor) {
      if (tensor.device() == *card || may_be_on_cpu(op, i, tensor)) return;
      TORCH_CHECK(!op.checks_devices, "Expected all tensors to be on the same device, but got ",
                  op.schema().arguments()[i].name(), " is on ", tensor.device(),
                  ", different from other tensors on ", *card,
                  " (when checking argument in method ", op.name(), ")");
      TORCH_CHECK(false, "Expected all tensors to be on the same device, but found at least two ",
                  "devices, ", *card, " and ", tensor.device(), "!");
    });
  }
  return *card;
}

/// Runs the CPU kernel.
struct HostKernel : c10::OperatorKernel {
  Operator op;

  explicit HostKernel(Operator bridged) : op(std::move(bridged)) {}

  void operator()(const c10::OperatorHandle& /*handle*/, c10::DispatchKeySet /*keys*/,
                  Stack* stack) const {
    const Arguments arguments = torch::jit::last(*stack, op.schema().arguments().size());
    run_on_host(op, common_device(op, arguments), *stack);
  }
};

/// Runs the kernel that PyTorch has for backends without their own, which calls other operators.
struct CompositeKernel : c10::OperatorKernel {
  c10::DispatchKey key;

  explicit CompositeKernel(c10::DispatchKey composite) : key(composite) {}

  void operator()(const c10::OperatorHandle& handle, c10::DispatchKeySet /*keys*/,
                  Stack* stack) const {
    handle.callBoxedForDispatchKey(key, *stack);
  }
};

void refuse(const c10::OperatorHandle& handle, Stack* /*stack*/) {
  TORCH_CHECK_NOT_IMPLEMENTED(false, "softwarp: ", handle.operator_name(), " is not supported: ",
                              "PyTorch has only a GPU kernel for it, with no PTX to run");
}

template <class Kernel, class Setting>
c10::KernelFunction boxed(Setting setting) {
  return c10::KernelFunction::makeFromBoxedFunctor(std::make_unique<Kernel>(std::move(setting)));
}

c10::KernelFunction make_kernel(std::string_view route, Operator op) {
  if (route == "host") return boxed<HostKernel>(std::move(op));
  if (route == "refuse") return c10::KernelFunction::makeFromBoxedFunction<refuse>();
  return boxed<CompositeKernel>(c10::parseDispatchKey(std::string(route)));
}

/// Overriding a kernel makes PyTorch warn.
struct Silence : c10::WarningHandler {
  void process(const c10::Warning& /*warning*/) override {}
};

}  // namespace
}  // namespace softwarp::bridge

/// Replaces an overload's kernel for the dispatch key `key`, for good. `route` is "host",
/// "refuse" or the name of a composite dispatch key. Returns null, or what went wrong.
extern "C" [[gnu::visibility("default")]] const char* softwarp_route(
    const char* name, const char* overload, const char* key, const char* route, bool checks_devices,
    bool widens) {
  using namespace softwarp::bridge;
  static auto& registrations = *new std::vector<c10::RegistrationHandleRAII>;
  static std::string failure;
  try {
    Silence silence;
    const c10::WarningUtils::WarningHandlerGuard quiet(&silence);
    c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
    const c10::DispatchKey cuda_key = c10::parseDispatchKey(key);
    const c10::DispatchKey cpu_key = c10::toRuntimePerBackendFunctionalityKey(
        c10::toFunctionalityKey(cuda_key), c10::BackendComponent::CPUBit);
    const Operator op{dispatcher.findSchemaOrThrow(name, overload), cpu_key, checks_devices,
                      widens};
    registrations.push_back(dispatcher.registerImpl(op.name(), cuda_key, make_kernel(route, op),
                                                    std::nullopt, nullptr, "Softwarp's bridge"));
    return nullptr;
  } catch (const std::exception& error) {
    failure = error.what();
    return failure.c_str();
  }
}
