#pragma once

#include <nvml.h>

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "machine/ledger.h"
#include "support/error.h"

// What NVML's entry points share. NVML does not initialise CUDA, and so works after a fork.
// NOT_SUPPORTED, NOT_FOUND, INSUFFICIENT_SIZE and ARGUMENT_VERSION_MISMATCH are ordinary answers to
// a monitor's queries, so they are returned without a message.
namespace softwarp::api::nvml {

/// Every card, whatever CUDA_VISIBLE_DEVICES says. Throws Error(NotInitialized) outside nvmlInit
/// and nvmlShutdown.
const std::vector<machine::Card>& cards();

machine::Ledger& ledger();

/// Microseconds since 1970.
uint64_t timestamp();

nvmlPciInfo_t to_pci_info(const machine::PciAddress& address);

nvmlDevice_t to_handle(const machine::Card& card);

/// Throws Error(InvalidValue) for a handle that names no card.
const machine::Card& to_card(nvmlDevice_t handle);

/// Stores a result and returns NVML_SUCCESS. Throws Error(InvalidValue) if `target` is null.
template <class T, class Value>
nvmlReturn_t store(T* target, const Value& value) {
  require(target != nullptr, "the result pointer is null");
  *target = static_cast<T>(value);
  return NVML_SUCCESS;
}

template <class T, class Value>
nvmlReturn_t store_both(T* first, T* second, const Value& value) {
  store(first, value);
  return store(second, value);
}

/// On entry `*count` is the capacity of `list`; on return it is the number of items.
template <class T>
nvmlReturn_t store_list(unsigned* count, T* list, const std::vector<T>& items) {
  require(count != nullptr, "the pointer to the count is null");
  if (std::exchange(*count, items.size()) < items.size()) return NVML_ERROR_INSUFFICIENT_SIZE;
  require(list != nullptr || items.empty(), "the result array is null");
  std::ranges::copy(items, list);
  return NVML_SUCCESS;
}

/// Stores a string with its NUL, or nothing if that does not fit.
nvmlReturn_t store_text(char* buffer, unsigned length, std::string_view text);

}  // namespace softwarp::api::nvml
