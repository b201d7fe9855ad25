#pragma once

#include <cstdint>

#include "observe/check/call_site.h"

// The handler of SIGSEGV for the program's own code touching an address in the device window.
namespace softwarp::observe {

struct HostAccess {
  uint64_t address = 0;
  bool writes = false;
  CallSite site;
};

/// Arranges for the handler to be installed with the first device memory. It prints a message, and
/// passes the signal on, so that the process crashes as it would with a card.
void start_guarding_host();

/// Has `report` called in place of the message. These hooks run on the thread that faulted, on a
/// stack of ordinary size, and may allocate and lock.
void report_host_accesses_with(void (*report)(const HostAccess& access));

/// Has `claim` asked first. If it returns true it has made the page accessible: nothing is
/// reported, and the instruction runs again.
void claim_host_accesses_with(bool (*claim)(const HostAccess& access));

}  // namespace softwarp::observe
