#pragma once

#include <cstdint>

// Maps the pages behind device addresses: see support/device_address.h.
namespace softwarp::device {

/// What the program's own code finds at the addresses that it is given.
enum class HostView : uint8_t {
  Direct,    ///< The pages, which have no other address.
  Hidden,    ///< Nothing.
  Mirrored,  ///< A second mapping of the pages, whose protection does not affect Softwarp.
};

/// Maps anonymous pages that take no memory until they are touched, and returns the program's
/// address for them, or 0 with errno set. `bytes` is a multiple of 2 MiB. If the windows have no
/// room, the view is Direct.
[[nodiscard]] uint64_t map_pages(uint64_t bytes, HostView view);
void unmap_pages(uint64_t address, uint64_t bytes, HostView view);

/// Has `prepare` called once, before the first address in the device window is handed out.
void before_first_guarded_page(void (*prepare)());

}  // namespace softwarp::device
