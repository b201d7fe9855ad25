#pragma once

#include <cuda.h>

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <utility>

#include "ptx/module.h"

namespace softwarp::device {

class Context;
class Device;
class Function;
class Library;

/// A library's kernel, independent of any context: CUkernel. Thread-safe.
class Kernel {
 public:
  static constexpr const char* kHandleKind = "kernel";

  Kernel(std::shared_ptr<Library> library, std::string name);

  [[nodiscard]] CUkernel handle() const { return handle_; }
  [[nodiscard]] Library& library() const { return *library_; }
  [[nodiscard]] const std::string& name() const { return name_; }

  /// Its declaration in the PTX for this device. Throws Error(NotFound).
  [[nodiscard]] const ptx::KernelInfo& info(const Device& device) const;
  /// info()'s parameters. Throws Error(NotSupported) if the library lacks PTX.
  [[nodiscard]] std::span<const ptx::ParameterInfo> parameters(const Device& device) const;
  /// The kernel in this context. Throws Error(NotFound).
  [[nodiscard]] std::shared_ptr<Function> function(Context& context) const;

  /// What was set for all contexts of a device. A function's own settings come first.
  [[nodiscard]] int setting(int device, CUfunction_attribute attribute, int otherwise) const;
  void set(int device, CUfunction_attribute attribute, int value);

  /// The host function by which a program built with nvcc names it, if any.
  std::atomic<const void*> stub{nullptr};

 private:
  CUkernel handle_;
  std::shared_ptr<Library> library_;
  std::string name_;

  mutable std::mutex mutex_;
  std::map<std::pair<int, CUfunction_attribute>, int> settings_;
};

}  // namespace softwarp::device
