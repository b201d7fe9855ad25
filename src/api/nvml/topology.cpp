// The cards' topology: all are under one PCIe host bridge, and all NVLinks go to one switch.
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <span>

#include "api/nvml/declarations.h"
#include "api/nvml/session.h"

namespace softwarp::api::nvml {
namespace {

/// Whether the link is up: the NVSwitch exists only if this card has an NVLink peer.
bool link_is_active(nvmlDevice_t device, unsigned link) {
  const machine::Card& card = to_card(device);
  const unsigned links = std::min<unsigned>(card.profile.nvlinks, NVML_NVLINK_MAX_LINKS);
  if (link >= links) {  // Quiet: programs count links by asking for each in turn.
    const Status status =
        link < NVML_NVLINK_MAX_LINKS ? Status::NotSupported : Status::InvalidValue;
    throw Error(status, "link is {}, but the card has {} NVLinks", link, links).quiet();
  }
  return std::ranges::any_of(
      cards(), [&](const machine::Card& peer) { return machine::joined_by_nvlink(card, peer); });
}

}  // namespace

nvmlReturn_t nvmlDeviceGetTopologyCommonAncestor(nvmlDevice_t first, nvmlDevice_t second,
                                                 nvmlGpuTopologyLevel_t* level) {
  const bool same = &to_card(first) == &to_card(second);
  return store(level, same ? NVML_TOPOLOGY_INTERNAL : NVML_TOPOLOGY_HOSTBRIDGE);
}

nvmlReturn_t nvmlDeviceGetTopologyNearestGpus(nvmlDevice_t device, nvmlGpuTopologyLevel_t level,
                                              unsigned* count, nvmlDevice_t* list) {
  const machine::Card& card = to_card(device);
  std::vector<nvmlDevice_t> near;
  for (const machine::Card& other : cards()) {
    if (&other != &card && level >= NVML_TOPOLOGY_HOSTBRIDGE) near.push_back(to_handle(other));
  }
  // Unlike the lists of processes, this one gives its length without an error.
  return count != nullptr && *count == 0 ? store(count, near.size())
                                         : store_list(count, list, near);
}

nvmlReturn_t nvmlDeviceOnSameBoard(nvmlDevice_t first, nvmlDevice_t second, int* same) {
  return store(same, &to_card(first) == &to_card(second));
}

nvmlReturn_t nvmlDeviceGetP2PStatus(nvmlDevice_t first, nvmlDevice_t second,
                                    nvmlGpuP2PCapsIndex_t capability, nvmlGpuP2PStatus_t* status) {
  const machine::Card& card = to_card(first);
  const machine::Card& peer = to_card(second);
  require(static_cast<unsigned>(capability) < NVML_P2P_CAPS_INDEX_UNKNOWN, "invalid p2pIndex {}",
          static_cast<int>(capability));
  const bool needs_link =
      capability == NVML_P2P_CAPS_INDEX_NVLINK || capability == NVML_P2P_CAPS_INDEX_ATOMICS;
  const bool able = &card == &peer || (needs_link ? machine::joined_by_nvlink(card, peer)
                                                  : machine::can_access_peer(card, peer));
  return store(status, able ? NVML_P2P_STATUS_OK : NVML_P2P_STATUS_NOT_SUPPORTED);
}

nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t device, unsigned link,
                                      nvmlEnableState_t* state) {
  return store(state, link_is_active(device, link));
}

nvmlReturn_t nvmlDeviceGetNvLinkCapability(nvmlDevice_t device, unsigned link,
                                           nvmlNvLinkCapability_t capability, unsigned* result) {
  const bool active = link_is_active(device, link);
  require(static_cast<unsigned>(capability) < NVML_NVLINK_CAP_COUNT, "invalid capability {}",
          static_cast<int>(capability));
  const bool between_cards =
      capability == NVML_NVLINK_CAP_P2P_SUPPORTED || capability == NVML_NVLINK_CAP_P2P_ATOMICS;
  return store(result, capability == NVML_NVLINK_CAP_VALID || (active && between_cards));
}

nvmlReturn_t nvmlDeviceGetNvLinkRemoteDeviceType(nvmlDevice_t device, unsigned link,
                                                 nvmlIntNvLinkDeviceType_t* type) {
  if (!link_is_active(device, link)) return NVML_ERROR_NOT_SUPPORTED;
  return store(type, NVML_NVLINK_DEVICE_TYPE_SWITCH);
}

nvmlReturn_t nvmlDeviceGetNvLinkRemotePciInfo(nvmlDevice_t device, unsigned link,
                                              nvmlPciInfo_t* info) {
  if (!link_is_active(device, link)) return NVML_ERROR_NOT_SUPPORTED;
  return store(info, to_pci_info({.bus = machine::kMaxCards + 1}));
}

/// Every CPU is as near as any other.
nvmlReturn_t nvmlDeviceGetCpuAffinity(nvmlDevice_t device, unsigned words, unsigned long* set) {
  constexpr long kBits = sizeof *set * CHAR_BIT;
  to_card(device);
  require(set != nullptr, "cpuSet is null");
  require(words != 0, "cpuSetSize is 0");
  long left = sysconf(_SC_NPROCESSORS_CONF);
  for (unsigned long& word : std::span(set, words)) {
    word = left >= kBits ? ~0UL : (1UL << left) - 1;
    left -= std::min(left, kBits);
  }
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCpuAffinityWithinScope(nvmlDevice_t device, unsigned words,
                                                 unsigned long* set, nvmlAffinityScope_t scope) {
  require(scope <= NVML_AFFINITY_SCOPE_SOCKET, "invalid scope {}", scope);
  return nvml::nvmlDeviceGetCpuAffinity(device, words, set);
}

nvmlReturn_t nvmlDeviceGetMaxPcieLinkGeneration(nvmlDevice_t device, unsigned* generation) {
  return store(generation, to_card(device).profile.pcie_generation);
}

nvmlReturn_t nvmlDeviceGetGpuMaxPcieLinkGeneration(nvmlDevice_t device, unsigned* generation) {
  return nvml::nvmlDeviceGetMaxPcieLinkGeneration(device, generation);
}

nvmlReturn_t nvmlDeviceGetCurrPcieLinkGeneration(nvmlDevice_t device, unsigned* generation) {
  return nvml::nvmlDeviceGetMaxPcieLinkGeneration(device, generation);
}

nvmlReturn_t nvmlDeviceGetMaxPcieLinkWidth(nvmlDevice_t device, unsigned* lanes) {
  return store(lanes, to_card(device).profile.pcie_lanes);
}

nvmlReturn_t nvmlDeviceGetCurrPcieLinkWidth(nvmlDevice_t device, unsigned* lanes) {
  return nvml::nvmlDeviceGetMaxPcieLinkWidth(device, lanes);
}

}  // namespace softwarp::api::nvml
