#pragma once

#include <nvml.h>

#include <string_view>
#include <vector>

#include "machine/machine.h"
#include "support/error.h"

// What NVML's entry points share. NVML does not initialise CUDA, and so works after a fork.
namespace softwarp::api::nvml {

/// Every card, whatever CUDA_VISIBLE_DEVICES says. Throws Error(NotInitialized) outside nvmlInit
/// and nvmlShutdown.
const std::vector<machine::Card>& cards();

nvmlDevice_t to_handle(const machine::Card& card);

/// Throws Error(InvalidValue) for a handle that names no card.
const machine::Card& to_card(nvmlDevice_t handle);

/// Stores a result. Returns NVML's error if `target` is null.
template <class T, class Value>
nvmlReturn_t store(T* target, const Value& value) {
  if (target == nullptr) return NVML_ERROR_INVALID_ARGUMENT;
  *target = static_cast<T>(value);
  return NVML_SUCCESS;
}

/// Stores a string with its NUL, or nothing if that does not fit.
nvmlReturn_t store_text(char* buffer, unsigned length, std::string_view text);

}  // namespace softwarp::api::nvml
