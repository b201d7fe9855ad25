#include "support/device_address.h"

#include <sys/auxv.h>

namespace softwarp {
namespace {

/// Linux places mappings next to the dynamic linker's. That is far from the windows, except in a
/// 46-bit address space, or in the legacy layout with 32 random bits.
bool windows_are_free() {
  constexpr uint64_t kClearance = uint64_t{1} << 40;
  const uint64_t linker = getauxval(AT_BASE);
  return linker < kDeviceWindow - kClearance || linker > kHostWindow + kHostOffset + kClearance;
}

}  // namespace

const uint64_t kWindowBytes = windows_are_free() ? kHostOffset : 0;

}  // namespace softwarp
