#include "device/streams/attributes.h"

#include <algorithm>

#include "support/error.h"

namespace softwarp::device {
namespace {

bool valid(CUlaunchAttributeID id, const CUlaunchAttributeValue& value,
           const machine::Profile& profile) {
  switch (id) {
    case CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW: {
      const CUaccessPolicyWindow& window = value.accessPolicyWindow;
      return window.num_bytes <= profile.access_policy_window_bytes && window.hitRatio >= 0 &&
             window.hitRatio <= 1 && window.missProp != CU_ACCESS_PROPERTY_PERSISTING;
    }
    case CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY:
      return value.syncPolicy >= CU_SYNC_POLICY_AUTO &&
             value.syncPolicy <= CU_SYNC_POLICY_BLOCKING_SYNC;
    case CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
      return value.sharedMemCarveout <= 100 || value.sharedMemCarveout == ~0U;
    default: return Attributes::is_hint(id);
  }
}

}  // namespace

bool Attributes::is_hint(CUlaunchAttributeID id) {
  switch (id) {
    case CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW:
    case CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY:
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE:
    case CU_LAUNCH_ATTRIBUTE_PRIORITY:
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP:
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN:
    case CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
    case CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING: return true;
    default: return false;
  }
}

CUlaunchAttributeValue Attributes::get(CUlaunchAttributeID id) const {
  if (!is_hint(id)) throw Error(Status::InvalidValue);
  if (const auto found = values_.find(id); found != values_.end()) return found->second;
  CUlaunchAttributeValue value{};
  if (id == CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY) value.syncPolicy = CU_SYNC_POLICY_AUTO;
  return value;
}

void Attributes::set(CUlaunchAttributeID id, CUlaunchAttributeValue value,
                     const machine::Profile& profile) {
  if (!valid(id, value, profile)) throw Error(Status::InvalidValue);
  if (id == CU_LAUNCH_ATTRIBUTE_PRIORITY) {
    value.priority = std::clamp(value.priority, kGreatestPriority, kLeastPriority);
  }
  values_[id] = value;
}

}  // namespace softwarp::device
