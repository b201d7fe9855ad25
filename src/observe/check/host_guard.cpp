#include "observe/check/host_guard.h"

#include <sys/mman.h>

#include <csignal>
#include <mutex>

#include "device/base/checked_run.h"
#include "device/memory/host_pages.h"
#include "observe/trace/calls.h"
#include "observe/trace/signature.h"

namespace softwarp::observe {
namespace {

void (*on_host_access)(uint64_t address, CallSite site);
struct sigaction previous_action;

// The process is about to die, and the thread is in the program's code, so it holds no lock of
// ours.
void on_fault(int signal, siginfo_t* fault, void* context) {
  const bool ours = fault->si_code == SEGV_PKUERR &&
                    static_cast<int>(fault->si_pkey) == device::device_memory_key();
  if (ours) on_host_access(device::to_address(fault->si_addr), CallSite::interrupted());
  if ((previous_action.sa_flags & SA_SIGINFO) != 0)
    return previous_action.sa_sigaction(signal, fault, context);
  if (previous_action.sa_handler != SIG_DFL && previous_action.sa_handler != SIG_IGN) {
    return previous_action.sa_handler(signal);
  }
  sigaction(signal, &previous_action, nullptr);
  raise(signal);
}

/// Called as late as possible, so that it runs ahead of handlers that the program installs at
/// start-up.
void install_handler() {
  struct sigaction action{};
  action.sa_sigaction = on_fault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGSEGV, &action, &previous_action);
}

}  // namespace

bool guard_device_memory(void (*caught)(uint64_t address, CallSite site)) {
  if (device::device_memory_key() < 0) return false;
  on_host_access = caught;
  trace::make_calls_through([](const trace::Site& site, trace::Frame& frame) {
    const device::DeviceAccess access(true);
    trace::forward(site, frame);
  });
  return true;
}

void protect(const device::Allocation& allocation, bool device_only) {
  if (on_host_access == nullptr) return;
  static std::once_flag installed;
  std::call_once(installed, install_handler);
  const device::Range pages =
      device::enclosing_pages({allocation.address, allocation.address + allocation.extent});
  // If the kernel runs out of mappings, these pages merely go unguarded.
  pkey_mprotect(device::to_pointer(pages.begin), pages.size(), PROT_READ | PROT_WRITE,
                device_only ? device::device_memory_key() : 0);
}

}  // namespace softwarp::observe
