#pragma once

#include <cstdint>

#include "device/memory/allocation.h"
#include "observe/check/call_site.h"

// Catches the program's own code touching device memory, with the processor's protection keys.
namespace softwarp::observe {

/// Has `caught` called for such an access, before the process crashes as it would with a card.
/// False if this host has no protection keys.
bool guard_device_memory(void (*caught)(uint64_t address, CallSite site));

/// Makes an allocation's pages inaccessible to the program's own code, or accessible.
void protect(const device::Allocation& allocation, bool device_only);

}  // namespace softwarp::observe
