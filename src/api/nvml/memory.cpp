// The use of a card's memory. Each process has its cards to itself, and sees only its own use.
#include <unistd.h>

#include <climits>
#include <utility>

#include "api/nvml/declarations.h"
#include "api/nvml/session.h"
#include "device/device.h"
#include "device/memory/process_memory.h"
#include "device/process.h"

namespace softwarp::api::nvml {
namespace {

uint64_t used_bytes(const machine::Card& card) {
  try {
    const device::Process& process = device::Process::get();
    for (int ordinal = 0; ordinal < process.device_count(); ++ordinal) {
      if (process.device(ordinal).card().index == card.index) {
        return process.memory().space().usage(ordinal).used;
      }
    }
  } catch (const Error& error) {
    if (error.status() != Status::NotInitialized) throw;
  }
  return 0;
}

/// Lists this process, if it holds memory on the card. `info` has any other fields filled in.
template <class Info>
nvmlReturn_t list_processes(nvmlDevice_t device, unsigned* count, Info* list, Info info) {
  info.pid = getpid();
  info.usedGpuMemory = used_bytes(to_card(device));
  if (count == nullptr) return NVML_ERROR_INVALID_ARGUMENT;
  const unsigned room = std::exchange(*count, info.usedGpuMemory == 0 ? 0 : 1);
  if (*count == 0) return NVML_SUCCESS;
  return room == 0 ? NVML_ERROR_INSUFFICIENT_SIZE : store(list, info);
}

}  // namespace

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t* memory) {
  const uint64_t total = to_card(device).profile.memory_bytes;
  const uint64_t used = used_bytes(to_card(device));
  return store(memory, nvmlMemory_t{.total = total, .free = total - used, .used = used});
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t* memory) {
  nvmlMemory_t first{};
  nvml::nvmlDeviceGetMemoryInfo(device, &first);
  if (memory == nullptr) return NVML_ERROR_INVALID_ARGUMENT;
  if (memory->version != nvmlMemory_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  memory->total = first.total;
  memory->reserved = 0;
  memory->free = first.free;
  memory->used = first.used;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses(nvmlDevice_t device, unsigned* count,
                                                  nvmlProcessInfo_t* list) {
  nvmlProcessInfo_t info{};
  info.gpuInstanceId = info.computeInstanceId = UINT_MAX;  // MIG is off.
  return list_processes(device, count, list, info);
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v2(nvmlDevice_t device, unsigned* count,
                                                     nvmlProcessInfo_v2_t* list) {
  return nvml::nvmlDeviceGetComputeRunningProcesses(device, count, list);
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v1(nvmlDevice_t device, unsigned* count,
                                                     nvmlProcessInfo_v1_t* list) {
  return list_processes(device, count, list, {});
}

}  // namespace softwarp::api::nvml
