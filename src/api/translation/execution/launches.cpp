#include "api/translation/execution/launches.h"

#include <utility>
#include <vector>

#include "api/arguments/handles.h"
#include "device/streams/event.h"
#include "device/streams/kernel_submission.h"

namespace softwarp::api {
namespace {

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
      require_at_most(value.sharedMemoryMode, CU_SHARED_MEMORY_MODE_PREFER_OVERSIZED_SHARED_MEMORY,
                      "shared memory mode");
      request.shared_memory_mode = value.sharedMemoryMode;
      break;
    // These permit an optimisation and never require it, so they can be ignored.
    case CU_LAUNCH_ATTRIBUTE_IGNORE:
    case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION:
    case CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION:
    case CU_LAUNCH_ATTRIBUTE_PORTABLE_CLUSTER_SIZE_MODE: break;
    default: device::Attributes().set(attribute.id, value, function.context().device().profile());
  }
  return nullptr;
}

}  // namespace

void launch(std::shared_ptr<device::Function> function, device::Stream& stream,
            device::LaunchRequest request, std::span<const CUlaunchAttribute> attributes) {
  std::vector<std::shared_ptr<device::Event>> events;
  for (const CUlaunchAttribute& attribute : attributes) {
    if (CUevent event = apply(attribute, *function, request))
      events.push_back(lookup<device::Event>(event));
  }
  device::submit_kernel(stream, std::move(function), request, events);
}

}  // namespace softwarp::api
