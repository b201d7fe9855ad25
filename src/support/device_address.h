#pragma once

#include <cstdint>

// The guard on device pointers. Programs and kernels see device memory in the device window, where
// nothing is mapped, so the host faults on it as it does with a card. The pages are kHostOffset
// higher, in the host window. Linux places nothing in either by itself, and neither does ASan.
namespace softwarp {

inline constexpr uint64_t kDeviceWindow = 0x3000'0000'0000;
inline constexpr uint64_t kHostOffset = uint64_t{1} << 44;
inline constexpr uint64_t kHostWindow = kDeviceWindow + kHostOffset;

/// The size of each window: kHostOffset, or 0 on a host that puts its own mappings there.
[[gnu::visibility("hidden")]] extern const uint64_t kWindowBytes;

[[gnu::always_inline]] inline bool in_device_window(uint64_t address) {
  return address - kDeviceWindow < kWindowBytes;
}

/// Where Softwarp finds the bytes that the program knows by `address`. An address outside the
/// device window stays as it is, so translating twice does no harm.
[[gnu::always_inline]] inline uint64_t host_address(uint64_t address) {
  return in_device_window(address) ? address + kHostOffset : address;
}

/// The inverse of host_address().
[[gnu::always_inline]] inline uint64_t device_address(uint64_t address) {
  return in_device_window(address - kHostOffset) ? address - kHostOffset : address;
}

// NOLINTBEGIN(performance-no-int-to-ptr)
template <class T = void>
[[gnu::always_inline]] inline T* host_pointer(uint64_t address) {
  return reinterpret_cast<T*>(host_address(address));
}

template <class T>
T* host_address(T* pointer) {
  return host_pointer<T>(reinterpret_cast<uint64_t>(pointer));
}

template <class T>
T* device_address(T* pointer) {
  return reinterpret_cast<T*>(device_address(reinterpret_cast<uint64_t>(pointer)));
}
// NOLINTEND(performance-no-int-to-ptr)

}  // namespace softwarp
