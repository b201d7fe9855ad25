#pragma once

#include <cuda.h>

#include <string_view>

#include "machine/machine.h"

// A card's profile as CUDA's device attributes.
namespace softwarp::api {

/// The only definition of each attribute: every query and structure of both APIs reads it here.
/// cudaDeviceAttr has the same numbers. Throws InvalidValue for an unknown one.
[[nodiscard]] int device_attribute(const machine::Card& card, CUdevice_attribute attribute);

/// Likewise for cudaDeviceP2PAttr. Throws InvalidDevice if the cards are the same.
[[nodiscard]] int peer_attribute(const machine::Card& card, const machine::Card& peer,
                                 CUdevice_P2PAttribute attribute);

/// Writes as much of `text` as fits, always with a final NUL. Throws InvalidValue for no buffer.
void write_text(std::string_view text, char* buffer, int capacity);

/// The ordinal of the visible device at this PCI address. Throws InvalidValue or InvalidDevice.
[[nodiscard]] int device_at(const char* pci_address);

}  // namespace softwarp::api
