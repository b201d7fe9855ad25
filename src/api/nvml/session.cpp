#include "api/nvml/session.h"

#include <cuda.h>

#include <atomic>
#include <chrono>

#include "api/nvml/declarations.h"
#include "device/contexts/process.h"

namespace softwarp::api::nvml {
namespace {

using machine::kDriverVersion;
static_assert(CUDA_VERSION == machine::kCudaVersion, "update it, and kDriverVersion");

struct Session {
  const std::vector<machine::Card> cards = machine::Machine::from_environment().cards;
};

struct InitCount {
  std::atomic<int> count{0};
};

void require_initialized() {
  if (device::global<InitCount>().count ==
      0) {  // Quiet: monitors find out this way whether to init.
    throw Error(Status::NotInitialized, "NVML is not initialised; call nvmlInit").quiet();
  }
}

}  // namespace

const std::vector<machine::Card>& cards() {
  require_initialized();
  return device::global<Session>().cards;
}

machine::Ledger& ledger() { return machine::Ledger::current(); }

uint64_t timestamp() {
  using namespace std::chrono;
  return duration_cast<microseconds>(system_clock::now().time_since_epoch()).count();
}

nvmlPciInfo_t to_pci_info(const machine::PciAddress& address) {
  nvmlPciInfo_t info{};
  info.domain = address.domain;
  info.bus = address.bus;
  info.device = address.device;
  store_text(info.busIdLegacy, sizeof info.busIdLegacy, address.text());
  store_text(info.busId, sizeof info.busId, address.long_text());
  return info;
}

nvmlDevice_t to_handle(const machine::Card& card) {
  return reinterpret_cast<nvmlDevice_t>(const_cast<machine::Card*>(&card));
}

const machine::Card& to_card(nvmlDevice_t handle) {
  for (const machine::Card& card : cards()) {
    if (to_handle(card) == handle) return card;
  }
  throw Error(Status::InvalidValue, "invalid device handle {}", static_cast<const void*>(handle));
}

nvmlReturn_t store_text(char* buffer, unsigned length, std::string_view text) {
  require(buffer != nullptr, "the buffer for the string is null");
  if (text.size() >= length) return NVML_ERROR_INSUFFICIENT_SIZE;
  buffer[text.copy(buffer, length)] = '\0';
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlInit() {
  device::global<Session>();
  ledger();  // While the environment still names the same cards.
  ++device::global<InitCount>().count;
  return NVML_SUCCESS;
}

/// The flags allow for cards that are missing or fail to attach, and neither happens here.
nvmlReturn_t nvmlInitWithFlags(unsigned /*flags*/) { return nvml::nvmlInit(); }

nvmlReturn_t nvmlShutdown() {
  std::atomic<int>& count = device::global<InitCount>().count;
  for (int seen = count; seen > 0;) {
    if (count.compare_exchange_weak(seen, seen - 1)) return NVML_SUCCESS;
  }
  return NVML_ERROR_UNINITIALIZED;
}

nvmlReturn_t nvmlSystemGetCudaDriverVersion_v2(int* version) {
  return store(version, CUDA_VERSION);
}

nvmlReturn_t nvmlSystemGetDriverVersion(char* buffer, unsigned length) {
  require_initialized();
  return store_text(buffer, length, kDriverVersion);
}

nvmlReturn_t nvmlSystemGetNVMLVersion(char* buffer, unsigned length) {
  return store_text(buffer, length, fmt::format("{}.{}", NVML_API_VERSION, kDriverVersion));
}

const char* nvmlErrorString(nvmlReturn_t result) {
  switch (result) {
    case NVML_SUCCESS: return "Success";
    case NVML_ERROR_UNINITIALIZED: return "Uninitialized";
    case NVML_ERROR_INVALID_ARGUMENT: return "Invalid Argument";
    case NVML_ERROR_NOT_SUPPORTED: return "Not Supported";
    case NVML_ERROR_NOT_FOUND: return "Not Found";
    case NVML_ERROR_INSUFFICIENT_SIZE: return "Insufficient Size";
    case NVML_ERROR_MEMORY: return "Insufficient Memory";
    case NVML_ERROR_ARGUMENT_VERSION_MISMATCH: return "Argument Version Mismatch";
    default: return "Unknown Error";
  }
}

}  // namespace softwarp::api::nvml
