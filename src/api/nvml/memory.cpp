// The use of a card's memory, and the processes that use it.
#include <climits>

#include "api/nvml/declarations.h"
#include "api/nvml/session.h"
#include "machine/sensors.h"

namespace softwarp::api::nvml {
namespace {

std::vector<machine::Client> clients(nvmlDevice_t device) {
  const uint32_t card = to_card(device).index;
  return ledger().clients(card);
}

template <class Info>
nvmlReturn_t list_processes(const std::vector<machine::Client>& found, unsigned* count,
                            Info* list) {
  std::vector<Info> infos(found.size());
  for (size_t i = 0; i < found.size(); ++i) {
    infos[i].pid = found[i].pid;
    infos[i].usedGpuMemory = found[i].used;
    if constexpr (requires { list->gpuInstanceId; }) {
      infos[i].gpuInstanceId = infos[i].computeInstanceId = UINT_MAX;  // MIG is off.
    }
  }
  return store_list(count, list, infos);
}

/// There is no graphics driver and no MPS server.
nvmlReturn_t list_no_processes(nvmlDevice_t device, unsigned* count) {
  to_card(device);
  return store(count, 0);
}

}  // namespace

// Version 1 counts the memory that the driver reserves as used.
nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t* memory) {
  const machine::Card& card = to_card(device);
  const machine::MemoryUse use = ledger().memory(card.index);
  return store(memory, nvmlMemory_t{.total = card.profile.installed_bytes(),
                                    .free = use.total - use.used,
                                    .used = card.profile.reserved_bytes + use.used});
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t* memory) {
  nvmlMemory_t first{};
  nvml::nvmlDeviceGetMemoryInfo(device, &first);
  require(memory != nullptr, "memory is null");
  if (memory->version != nvmlMemory_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  memory->total = first.total;
  memory->reserved = to_card(device).profile.reserved_bytes;
  memory->free = first.free;
  memory->used = first.used - memory->reserved;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses(nvmlDevice_t device, unsigned* count,
                                                  nvmlProcessInfo_t* list) {
  return list_processes(clients(device), count, list);
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v2(nvmlDevice_t device, unsigned* count,
                                                     nvmlProcessInfo_v2_t* list) {
  return list_processes(clients(device), count, list);
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v1(nvmlDevice_t device, unsigned* count,
                                                     nvmlProcessInfo_v1_t* list) {
  return list_processes(clients(device), count, list);
}

nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses(nvmlDevice_t device, unsigned* count,
                                                   nvmlProcessInfo_t* /*list*/) {
  return list_no_processes(device, count);
}

nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses_v2(nvmlDevice_t device, unsigned* count,
                                                      nvmlProcessInfo_v2_t* /*list*/) {
  return list_no_processes(device, count);
}

nvmlReturn_t nvmlDeviceGetMPSComputeRunningProcesses(nvmlDevice_t device, unsigned* count,
                                                     nvmlProcessInfo_t* /*list*/) {
  return list_no_processes(device, count);
}

nvmlReturn_t nvmlDeviceGetMPSComputeRunningProcesses_v2(nvmlDevice_t device, unsigned* count,
                                                        nvmlProcessInfo_v2_t* /*list*/) {
  return list_no_processes(device, count);
}

nvmlReturn_t nvmlDeviceGetRunningProcessDetailList(nvmlDevice_t device,
                                                   nvmlProcessDetailList_t* list) {
  std::vector<machine::Client> found = clients(device);
  require(list != nullptr, "plist is null");
  require(list->mode < NVML_PROCESS_MODE_MAX, "invalid plist->mode {}", list->mode);
  if (list->version != nvmlProcessDetailList_v1) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  if (list->mode != NVML_PROCESS_MODE_COMPUTE && list->mode != NVML_PROCESS_MODE_ALL) found.clear();
  return list_processes(found, &list->numProcArrayEntries, list->procArray);
}

/// One sample of each process that has been busy lately, taken now.
nvmlReturn_t nvmlDeviceGetProcessUtilization(nvmlDevice_t device,
                                             nvmlProcessUtilizationSample_t* list, unsigned* count,
                                             unsigned long long last_seen) {
  const uint64_t now = timestamp();
  std::vector<nvmlProcessUtilizationSample_t> samples;
  for (const machine::Client& client : clients(device)) {
    if (now <= last_seen || client.kernels + client.copies == 0) continue;
    samples.push_back({static_cast<unsigned>(client.pid), now, machine::percent(client.kernels),
                       machine::percent(client.copies), 0, 0});
  }
  if (count != nullptr && list == nullptr) *count = 0;
  const nvmlReturn_t result = store_list(count, list, samples);
  return result == NVML_SUCCESS && samples.empty() ? NVML_ERROR_NOT_FOUND : result;
}

nvmlReturn_t nvmlSystemGetProcessName(unsigned pid, char* buffer, unsigned length) {
  cards();
  require(length != 0, "length is 0");
  const std::string name = machine::process_name(static_cast<pid_t>(pid));
  if (name.empty()) return NVML_ERROR_NOT_FOUND;
  return store_text(buffer, length, std::string_view(name).substr(0, length - 1));
}

}  // namespace softwarp::api::nvml
