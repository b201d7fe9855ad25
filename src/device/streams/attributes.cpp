#include "device/streams/attributes.h"

#include <algorithm>

#include "support/error.h"

namespace softwarp::device {
namespace {

void require_hint(CUlaunchAttributeID id) {
  require(Attributes::is_hint(id), "launch attribute {} is unknown, or does not apply here",
          static_cast<int>(id));
}

void check_value(CUlaunchAttributeID id, const CUlaunchAttributeValue& value,
                 const machine::Profile& profile) {
  switch (id) {
    case CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW: {
      const CUaccessPolicyWindow& window = value.accessPolicyWindow;
      require(window.num_bytes <= profile.access_policy_window_bytes,
              "an access policy window of {} bytes exceeds the card's limit of {}",
              window.num_bytes, profile.access_policy_window_bytes);
      require(window.hitRatio >= 0 && window.hitRatio <= 1, "hitRatio {} is not within 0 to 1",
              window.hitRatio);
      require(window.missProp != CU_ACCESS_PROPERTY_PERSISTING, "missProp cannot be persisting");
      break;
    }
    case CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY:
      require(value.syncPolicy >= CU_SYNC_POLICY_AUTO &&
                  value.syncPolicy <= CU_SYNC_POLICY_BLOCKING_SYNC,
              "invalid synchronization policy {}", static_cast<int>(value.syncPolicy));
      break;
    case CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
      require(value.sharedMemCarveout <= 100 || value.sharedMemCarveout == ~0U,
              "the shared memory carveout {} exceeds 100 percent", value.sharedMemCarveout);
      break;
    default: require_hint(id);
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
  require_hint(id);
  if (const auto found = values_.find(id); found != values_.end()) return found->second;
  CUlaunchAttributeValue value{};
  if (id == CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY) value.syncPolicy = CU_SYNC_POLICY_AUTO;
  return value;
}

void Attributes::set(CUlaunchAttributeID id, CUlaunchAttributeValue value,
                     const machine::Profile& profile) {
  check_value(id, value, profile);
  if (id == CU_LAUNCH_ATTRIBUTE_PRIORITY) {
    value.priority = std::clamp(value.priority, kGreatestPriority, kLeastPriority);
  }
  values_[id] = value;
}

}  // namespace softwarp::device
