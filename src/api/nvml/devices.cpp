// Finding a card, and what never changes about it.
#include <algorithm>

#include "api/nvml/declarations.h"
#include "api/nvml/session.h"
#include "machine/text.h"

namespace softwarp::api::nvml {
namespace {

template <class Predicate>
nvmlReturn_t find(nvmlDevice_t* device, const Predicate& matches) {
  if (device == nullptr) return NVML_ERROR_INVALID_ARGUMENT;
  const auto found = std::ranges::find_if(cards(), matches);
  return found == cards().end() ? NVML_ERROR_NOT_FOUND : store(device, to_handle(*found));
}

}  // namespace

nvmlReturn_t nvmlDeviceGetCount(unsigned* count) { return store(count, cards().size()); }

nvmlReturn_t nvmlDeviceGetHandleByIndex(unsigned index, nvmlDevice_t* device) {
  if (index >= cards().size()) return NVML_ERROR_INVALID_ARGUMENT;
  return store(device, to_handle(cards()[index]));
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char* uuid, nvmlDevice_t* device) {
  if (uuid == nullptr) return NVML_ERROR_INVALID_ARGUMENT;
  return find(device, [wanted = machine::lower_case(uuid)](const machine::Card& card) {
    return machine::lower_case(card.uuid_text()) == wanted;
  });
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId(const char* bus_id, nvmlDevice_t* device) {
  const auto address = machine::PciAddress::parse(bus_id == nullptr ? "" : bus_id);
  if (!address) return NVML_ERROR_INVALID_ARGUMENT;
  return find(device, [&](const machine::Card& card) { return card.pci == address; });
}

nvmlReturn_t nvmlDeviceGetIndex(nvmlDevice_t device, unsigned* index) {
  return store(index, to_card(device).index);
}

nvmlReturn_t nvmlDeviceGetMinorNumber(nvmlDevice_t device, unsigned* minor) {
  return store(minor, to_card(device).index);
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char* buffer, unsigned length) {
  return store_text(buffer, length, to_card(device).profile.name);
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char* buffer, unsigned length) {
  return store_text(buffer, length, to_card(device).uuid_text());
}

nvmlReturn_t nvmlDeviceGetPciInfo(nvmlDevice_t device, nvmlPciInfo_t* result) {
  const machine::Card& card = to_card(device);
  nvmlPciInfo_t info{};
  info.domain = card.pci.domain;
  info.bus = card.pci.bus;
  info.device = card.pci.device;
  info.pciDeviceId = card.profile.pci_device_id << 16U | machine::kNvidiaVendorId;
  info.pciSubSystemId = card.profile.pci_subsystem_id << 16U | machine::kNvidiaVendorId;
  store_text(info.busIdLegacy, sizeof info.busIdLegacy, card.pci.text());
  store_text(info.busId, sizeof info.busId, fmt::format("{:0>16}", card.pci.text()));
  return store(result, info);
}

nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t device, int* major, int* minor) {
  const machine::Profile& profile = to_card(device).profile;
  const nvmlReturn_t result = store(major, profile.major);
  return result == NVML_SUCCESS ? store(minor, profile.minor) : result;
}

nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned* mhz) {
  const machine::Profile& profile = to_card(device).profile;
  switch (type) {
    case NVML_CLOCK_GRAPHICS:
    case NVML_CLOCK_SM: return store(mhz, profile.clock_khz / 1000);
    case NVML_CLOCK_MEM: return store(mhz, profile.memory_clock_khz / 1000);
    case NVML_CLOCK_VIDEO: throw Error(Status::NotSupported, "the card has no video clock");
    default: return NVML_ERROR_INVALID_ARGUMENT;
  }
}

nvmlReturn_t nvmlDeviceGetPowerManagementLimit(nvmlDevice_t device, unsigned* milliwatts) {
  return store(milliwatts, to_card(device).profile.power_limit_watts * 1000);
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned* current, unsigned* pending) {
  to_card(device);
  const nvmlReturn_t result = store(current, NVML_DEVICE_MIG_DISABLE);
  return result == NVML_SUCCESS ? store(pending, NVML_DEVICE_MIG_DISABLE) : result;
}

nvmlReturn_t nvmlDeviceGetVirtualizationMode(nvmlDevice_t device,
                                             nvmlGpuVirtualizationMode_t* mode) {
  to_card(device);
  return store(mode, NVML_GPU_VIRTUALIZATION_MODE_NONE);
}

}  // namespace softwarp::api::nvml
