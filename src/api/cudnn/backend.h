#pragma once

#include <cstddef>
#include <cstring>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "api/cudnn/objects.h"

namespace softwarp::api::cudnn {

struct Program;

/// A descriptor of the graph API: a set of attributes. Setting one descriptor as an attribute of
/// another takes a copy, so the first may then be destroyed.
struct Descriptor : Object {
  using Name = cudnnBackendAttributeName_t;
  using Type = cudnnBackendAttributeType_t;
  using Child = std::shared_ptr<const Descriptor>;

  struct Attribute {
    Type type;
    std::vector<std::byte> bytes;
    std::vector<Child> children;  ///< Used instead of `bytes` for descriptors.
  };

  cudnnBackendDescriptorType_t kind;
  bool finalized = false;
  int depth = 0;  ///< How deeply descriptors are nested in it.
  std::map<Name, Attribute> attributes;
  /// The executable form of an operation graph. The engine, engine configuration and execution plan
  /// made from the graph share it.
  std::shared_ptr<const Program> program;
  std::string unsupported_reason;  ///< Why a graph has no program.

  explicit Descriptor(cudnnBackendDescriptorType_t type) : kind(type) {}

  [[nodiscard]] bool has(Name name) const { return attributes.contains(name); }

  /// Throws Error(InvalidValue) unless it has been set, with this type.
  [[nodiscard]] const Attribute& attribute(Name name, Type type) const;

  template <class T>
  [[nodiscard]] std::vector<T> list(Name name, Type type) const {
    const std::vector<std::byte>& bytes = attribute(name, type).bytes;
    std::vector<T> values(bytes.size() / sizeof(T));
    std::ranges::copy(bytes, reinterpret_cast<std::byte*>(values.data()));
    return values;
  }

  template <class T>
  [[nodiscard]] T value(Name name, Type type) const {
    const std::vector<std::byte>& bytes = attribute(name, type).bytes;
    require(bytes.size() == sizeof(T), "attribute {} must have one element",
            static_cast<int>(name));
    T element{};
    std::memcpy(&element, bytes.data(), sizeof(T));
    return element;
  }

  template <class T>
  [[nodiscard]] T value_or(T otherwise, Name name, Type type) const {
    return has(name) ? value<T>(name, type) : otherwise;
  }

  /// For an attribute that may be set as a float or as a double.
  [[nodiscard]] double double_or(double otherwise, Name name) const;

  [[nodiscard]] const Descriptor& child(Name name, cudnnBackendDescriptorType_t wanted) const;

  template <class T>
  void put(Name name, Type type, T element) {
    const auto* const first = reinterpret_cast<const std::byte*>(&element);
    attributes[name] = {type, {first, first + sizeof(T)}, {}};
  }

  void put_children(Name name, std::vector<Child> children) {
    attributes[name] = {CUDNN_TYPE_BACKEND_DESCRIPTOR, {}, std::move(children)};
  }
};

inline Descriptor& to_descriptor(cudnnBackendDescriptor_t handle) {
  return object<Descriptor>(handle, "a backend descriptor");
}

}  // namespace softwarp::api::cudnn
