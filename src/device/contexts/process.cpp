#include "device/contexts/process.h"

#include <atomic>

#include "device/base/listener.h"
#include "device/contexts/device.h"
#include "device/contexts/process_fault.h"
#include "device/memory/process_memory.h"

namespace softwarp::device {
namespace {

std::atomic<Process*> instance{nullptr};

}  // namespace

Process::Process(const machine::Machine& machine) : cards_(machine.visible) {
  if (cards_.empty()) {
    // Quiet, because programs ask whether there is a GPU.
    throw Error(Status::NoDevice, "no card is visible; check CUDA_VISIBLE_DEVICES").quiet();
  }
  read_fault_scope();
  watch_for_fork();
  create_process_memory(cards_);
  for (const machine::Card& card : cards_) {
    devices_.push_back(std::make_unique<Device>(device_count(), card));
  }
  notify(&Listener::started, machine);
}

Process& Process::initialize() {
  if (forked()) throw_not_initialized();
  static Process* const process = instance = new Process(machine::Machine::from_environment());
  return *process;
}

Process& Process::get() {
  Process* process = instance;
  if (process == nullptr || forked()) throw_not_initialized();
  return *process;
}

Device& Process::device(int ordinal) const {
  require(ordinal >= 0 && ordinal < device_count(), Status::InvalidDevice,
          "invalid device ordinal {}; the visible devices are 0 to {}", ordinal,
          device_count() - 1);
  return *devices_[ordinal];
}

}  // namespace softwarp::device
