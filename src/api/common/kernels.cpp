#include "api/common/kernels.h"

#include <string_view>
#include <vector>

#include "api/common/handles.h"
#include "device/modules/library.h"
#include "device/modules/registry.h"
#include "device/streams/event.h"
#include "support/environment.h"
#include "support/message.h"
#include "support/refusal.h"

namespace softwarp::api {
namespace {

std::shared_ptr<device::Kernel> find_kernel(const void* symbol) {
  device::Process::initialize();
  auto kernel = device::handles<device::Kernel>().find(symbol);
  return kernel ? kernel : device::global<device::Registry>().find_kernel(symbol);
}

bool launches_block() {
  static const bool block = env::kCudaLaunchBlocking.text() == "1";
  return block;
}

/// Applies one attribute. Returns the event that it asks to have recorded, if any: the end of the
/// kernel is the latest point that CUDA allows for either kind.
CUevent apply(const CUlaunchAttribute& attribute, const device::Function& function,
              device::LaunchRequest& request) {
  const CUlaunchAttributeValue& value = attribute.value;
  switch (attribute.id) {
    case CU_LAUNCH_ATTRIBUTE_COOPERATIVE: request.cooperative = value.cooperative != 0; break;
    case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT: return value.programmaticEvent.event;
    case CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT: return value.launchCompletionEvent.event;
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION:
      request.cluster = Dim3{value.clusterDim.x, value.clusterDim.y, value.clusterDim.z};
      break;
    case CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE:
      if (value.deviceUpdatableKernelNode.deviceUpdatable == 0) break;
      throw Error(Status::NotSupported,
                  "{}: CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE is not supported",
                  function.title());
    case CU_LAUNCH_ATTRIBUTE_SHARED_MEMORY_MODE:
      require_at_most(value.sharedMemoryMode, CU_SHARED_MEMORY_MODE_PREFER_OVERSIZED_SHARED_MEMORY);
      request.shared_memory_mode = value.sharedMemoryMode;
      break;
    // These allow something, and never require it.
    case CU_LAUNCH_ATTRIBUTE_IGNORE:
    case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION:
    case CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION:
    case CU_LAUNCH_ATTRIBUTE_PORTABLE_CLUSTER_SIZE_MODE: break;
    default: device::Attributes().set(attribute.id, value, function.context().device().profile());
  }
  return nullptr;
}

}  // namespace

std::shared_ptr<device::Function> to_function(CUfunction handle, device::Context* context) {
  device::Process::get();
  if (auto function = device::handles<device::Function>().find(handle)) {
    function->context().check();
    return function;
  }
  return lookup<device::Kernel>(handle)->function(context != nullptr ? *context : driver_context());
}

std::shared_ptr<device::Kernel> runtime_kernel(const void* symbol) {
  auto kernel = find_kernel(symbol);
  if (!kernel) throw Error(Status::InvalidDeviceFunction);
  return kernel;
}

std::shared_ptr<device::Function> runtime_function(const void* symbol) {
  device::Context& context = runtime_context();
  const auto kernel = find_kernel(symbol);
  if (!kernel) return lookup<device::Function>(symbol, Status::InvalidDeviceFunction);
  try {
    return kernel->function(context);
  } catch (const Error& error) {
    if (error.status() != Status::NotFound) throw;
    const auto sm = static_cast<int>(context.device().profile().sm());
    const Error absent(
        Status::InvalidDeviceFunction,
        "kernel '{0}' is not in the PTX that {1} has for this card; rebuild its source "
        "file with -arch=sm_{2} or add code=compute_{2}",
        demangle(kernel->name()), kernel->library().name(), sm);
    throw_for_code(absent, kernel->library().has_machine_code(sm), kernel->name());
  }
}

void launch(std::shared_ptr<device::Function> function, device::Stream& stream,
            device::LaunchRequest request, std::span<const CUlaunchAttribute> attributes) {
  if (&function->context() != &stream.context()) {
    throw Error(Status::InvalidHandle, "{}: the stream belongs to another device or context",
                function->title());
  }
  std::vector<std::shared_ptr<device::Event>> events;
  for (const CUlaunchAttribute& attribute : attributes) {
    if (CUevent event = apply(attribute, *function, request)) {
      events.push_back(lookup<device::Event>(event));
      if (&events.back()->context() != &stream.context()) throw Error(Status::InvalidHandle);
    }
  }
  device::KernelLaunch kernel = device::prepare_launch(std::move(function), request);
  stream.context().output().flush();
  stream.submit(std::move(kernel));
  for (const auto& event : events) event->record(stream);
  if (launches_block() && !stream.capturing()) stream.synchronize();
}

}  // namespace softwarp::api
