#pragma once

#include <algorithm>
#include <memory>
#include <string_view>

#include "api/arguments/handles.h"
#include "api/cudnn/declarations.h"
#include "api/math/host_math.h"
#include "support/error.h"

// Handles and descriptors, and the checks that every entry point makes of its arguments.
namespace softwarp::api::cudnn {

struct Object {
  virtual ~Object() = default;
};

/// These three functions throw Error(NotInitialized) in a forked child.
void* add_object(std::shared_ptr<Object> object);
/// Returns null for an unknown handle.
Object* find_object(const void* handle);
void remove_object(const void* handle);

/// Refuses the call with Error(NotSupported) and this message unless `valid`.
template <class... Arguments>
void require_supported(bool valid, fmt::format_string<Arguments...> format,
                       Arguments&&... arguments) {
  if (!valid) throw Error(Status::NotSupported, format, std::forward<Arguments>(arguments)...);
}

/// For an enumerator of those that count up from 0.
inline void require_in_range(std::string_view name, int value, int last) {
  require(value >= 0 && value <= last, "{} is {}, but must be from 0 to {}", name, value, last);
}

/// Stores a result unless the caller passed null for it.
template <class T>
void store_optional(T* pointer, const auto& value) {
  if (pointer != nullptr) *pointer = static_cast<T>(value);
}

/// The same for the first `count` values of an array.
void store_optional_array(int* array, const auto& values, int count) {
  for (int i = 0; array != nullptr && i < count; ++i) array[i] = static_cast<int>(values[i]);
}

void store_optional_pair(int* first, int* second, const auto& values) {
  store_optional(first, values[0]);
  store_optional(second, values[1]);
}

template <class T>
T& object(const void* handle, std::string_view name) {
  T* const found = dynamic_cast<T*>(find_object(handle));
  require(found != nullptr, "{} is null, of another kind, or has been destroyed", name);
  return *found;
}

/// A descriptor of the legacy API, which holds no value until its cudnnSet* function is called.
template <class Value>
struct LegacyDescriptor : Object {
  Value value{};
  bool is_set = false;
};

template <class Value>
const Value& value_of(const void* descriptor, std::string_view name) {
  const auto& found = object<LegacyDescriptor<Value>>(descriptor, name);
  require(found.is_set, "{} has not been set", name);
  return found.value;
}

/// For a setting that may be made before the descriptor is set.
template <class Value>
Value& settings_of(const void* descriptor) {
  return object<LegacyDescriptor<Value>>(descriptor, "the descriptor").value;
}

template <class Value>
cudnnStatus_t assign(const void* descriptor, Value value) {
  auto& found = object<LegacyDescriptor<Value>>(descriptor, "the descriptor");
  found.value = std::move(value);
  found.is_set = true;
  return CUDNN_STATUS_SUCCESS;
}

template <class Value, class Handle>
cudnnStatus_t create(Handle* descriptor) {
  Handle& result = out(descriptor, "the pointer to the descriptor");
  result = static_cast<Handle>(add_object(std::make_shared<LegacyDescriptor<Value>>()));
  return CUDNN_STATUS_SUCCESS;
}

/// As with NVIDIA's, a null descriptor is fine.
template <class Value>
cudnnStatus_t destroy(const void* descriptor) {
  if (descriptor == nullptr) return CUDNN_STATUS_SUCCESS;
  settings_of<Value>(descriptor);
  remove_object(descriptor);
  return CUDNN_STATUS_SUCCESS;
}

struct Handle : Object {
  const device::Context* context = nullptr;
  cudaStream_t stream = nullptr;
};

inline Handle& to_handle(cudnnHandle_t handle) { return object<Handle>(handle, "the handle"); }

}  // namespace softwarp::api::cudnn
