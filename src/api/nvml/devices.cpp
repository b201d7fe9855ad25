// Finding a card, and what never changes about it.
#include <algorithm>

#include "api/nvml/declarations.h"
#include "api/nvml/session.h"
#include "support/text.h"

namespace softwarp::api::nvml {
namespace {

template <class Predicate>
nvmlReturn_t find(nvmlDevice_t* device, const Predicate& matches) {
  require(device != nullptr, "device is null");
  const auto found = std::ranges::find_if(cards(), matches);
  return found == cards().end() ? NVML_ERROR_NOT_FOUND : store(device, to_handle(*found));
}

}  // namespace

nvmlReturn_t nvmlDeviceGetCount(unsigned* count) { return store(count, cards().size()); }

nvmlReturn_t nvmlDeviceGetHandleByIndex(unsigned index, nvmlDevice_t* device) {
  require(index < cards().size(), "index is {}, but the device count is {}", index, cards().size());
  return store(device, to_handle(cards()[index]));
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char* uuid, nvmlDevice_t* device) {
  require(uuid != nullptr, "uuid is null");
  return find(device, [wanted = lower_case(uuid)](const machine::Card& card) {
    return lower_case(card.uuid_text()) == wanted;
  });
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId(const char* bus_id, nvmlDevice_t* device) {
  require(bus_id != nullptr, "pciBusId is null");
  const auto address = machine::PciAddress::parse(bus_id);
  require(address.has_value(), "invalid pciBusId {:?}", bus_id);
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
  nvmlPciInfo_t info = to_pci_info(card.pci);
  info.pciDeviceId = card.profile.pci_device_id << 16U | machine::kNvidiaVendorId;
  info.pciSubSystemId = card.profile.pci_subsystem_id << 16U | machine::kNvidiaVendorId;
  return store(result, info);
}

nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t device, int* major, int* minor) {
  const machine::Profile& profile = to_card(device).profile;
  store(major, profile.major);
  return store(minor, profile.minor);
}

nvmlReturn_t nvmlDeviceGetArchitecture(nvmlDevice_t device, nvmlDeviceArchitecture_t* result) {
  constexpr std::pair<std::string_view, nvmlDeviceArchitecture_t> kKnown[] = {
      {"maxwell", NVML_DEVICE_ARCH_MAXWELL}, {"pascal", NVML_DEVICE_ARCH_PASCAL},
      {"volta", NVML_DEVICE_ARCH_VOLTA},     {"turing", NVML_DEVICE_ARCH_TURING},
      {"ampere", NVML_DEVICE_ARCH_AMPERE},   {"ada", NVML_DEVICE_ARCH_ADA},
      {"hopper", NVML_DEVICE_ARCH_HOPPER},   {"blackwell", NVML_DEVICE_ARCH_BLACKWELL},
      {"rubin", NVML_DEVICE_ARCH_RUBIN}};
  const std::string name = lower_case(to_card(device).profile.architecture);
  for (const auto& [known, number] : kKnown) {
    if (name.starts_with(known)) return store(result, number);
  }
  return store(result, NVML_DEVICE_ARCH_UNKNOWN);
}

nvmlReturn_t nvmlDeviceGetBrand(nvmlDevice_t device, nvmlBrandType_t* brand) {
  const std::string& name = to_card(device).profile.name;
  if (name.find("GeForce") != std::string::npos) return store(brand, NVML_BRAND_GEFORCE);
  return store(brand,
               name.find("Tesla") != std::string::npos ? NVML_BRAND_TESLA : NVML_BRAND_NVIDIA);
}

nvmlReturn_t nvmlDeviceGetMemoryBusWidth(nvmlDevice_t device, unsigned* bits) {
  return store(bits, to_card(device).profile.memory_bus_bits);
}

/// The Programming Guide's throughput of single-precision additions, per clock.
nvmlReturn_t nvmlDeviceGetNumGpuCores(nvmlDevice_t device, unsigned* cores) {
  const machine::Profile& profile = to_card(device).profile;
  const bool narrow = profile.sm() == 60 || profile.major == 7 || profile.sm() == 80;
  return store(cores, profile.multiprocessors * (narrow ? 64 : 128));
}

}  // namespace softwarp::api::nvml
