#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "device/modules/kernel.h"
#include "device/modules/module.h"

namespace softwarp::device {

/// The fatbins that nvcc's generated code registers before main(), and the host symbols that stand
/// for their kernels and variables. A large program registers tens of thousands and uses a few, so
/// registering notes pointers and does nothing else: it neither reads the fatbin nor initialises
/// the driver. Thread-safe; the only instance is global<Registry>().
class Registry {
 public:
  /// Returns the handle that the other calls take. They ignore one that they do not know.
  [[nodiscard]] void** add_binary(const void* wrapper);
  void add_kernel(void** binary, const void* stub, const char* name);
  void add_variable(void** binary, const void* shadow, const char* name, size_t size);
  /// The program reaches the variable through `*pointer`, which bind_managed() sets.
  void add_managed(void** binary, void** pointer, const char* name, size_t size);
  void remove_binary(void** binary);

  /// The kernel behind a host function, or null.
  [[nodiscard]] std::shared_ptr<Kernel> find_kernel(const void* stub);
  /// The variable behind a host symbol, in this context. Throws Error(InvalidSymbol).
  [[nodiscard]] Variable variable(const void* symbol, Context& context);
  void bind_managed(void** binary, Context& context);
  /// Unloads their modules from this context, so that their next use there starts afresh.
  void unload_from(const Context& context);

 private:
  struct Managed {
    void** pointer;
    const char* name;
    size_t size;
  };

  struct Binary {
    const void* wrapper = nullptr;  ///< First: generated code reads it through the handle.
    uint64_t serial = 0;
    std::vector<const void*> symbols;
    std::vector<Managed> managed;
    std::shared_ptr<Library> library;
  };

  struct Symbol {
    const char* name;
    bool is_kernel = false;
    bool managed = false;
    size_t size = 0;  ///< Of a variable.
    Binary* binary = nullptr;
    std::shared_ptr<Kernel> kernel = nullptr;
  };

  Binary* find_binary(void** handle);
  void add_symbol(void** binary, const void* address, Symbol symbol);
  Symbol* find_symbol(const void* address, bool is_kernel);
  std::shared_ptr<Library> library_of(Binary& binary, std::unique_lock<std::mutex>& lock);

  std::mutex mutex_;
  uint64_t last_serial_ = 0;
  std::unordered_map<const void*, std::unique_ptr<Binary>> binaries_;
  /// A template instantiated in several files has one stub, which each of them registers.
  std::unordered_multimap<const void*, Symbol> symbols_;
};

}  // namespace softwarp::device
