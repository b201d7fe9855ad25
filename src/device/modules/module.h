#pragma once

#include <cuda.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ptx/module.h"

namespace softwarp::device {

class Context;
struct ContextState;
class Function;
class Library;

/// Where a module's variable lies.
struct Variable {
  uint64_t address = 0;
  uint64_t size = 0;
  bool managed = false;
};

/// A library's code in one context, with that context's own copy of its variables. Thread-safe.
class Module : public std::enable_shared_from_this<Module> {
 public:
  static constexpr const char* kHandleKind = "module";

  /// Allocates and initialises the variables. Library::module() is the way to get one.
  Module(Context& context, std::shared_ptr<Library> library,
         std::shared_ptr<const ptx::Module> code);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  ~Module();

  [[nodiscard]] CUmodule handle() const { return handle_; }
  [[nodiscard]] Context& context() const { return context_; }
  /// The state that it was loaded into. Throws Error(ContextIsDestroyed) if that is gone.
  [[nodiscard]] std::shared_ptr<ContextState> context_state() const;
  [[nodiscard]] Library& library() const { return *library_; }
  [[nodiscard]] const ptx::Module& code() const { return *code_; }
  /// Of each of code().variables().
  [[nodiscard]] std::span<const uint64_t> addresses() const { return addresses_; }
  [[nodiscard]] uint64_t constant_bytes() const { return constant_bytes_; }

  /// Throws Error(NotFound).
  [[nodiscard]] std::shared_ptr<Function> function(std::string_view name);
  [[nodiscard]] std::optional<Variable> variable(std::string_view name) const;
  /// Makes storage, once, for a variable of a library without PTX. Needs the library's lock.
  [[nodiscard]] Variable placeholder(const ptx::VariableInfo& variable);

  /// Invalidates the handles of the module and its functions. Work in flight keeps what it needs.
  void unload();
  static void unload_all(const Context& context);

  /// Whether it came from cuModuleLoad or a relative, and so its library ends with it.
  std::atomic<bool> standalone{false};

 private:
  void place_variables(ContextState& state);
  void free_variables();

  CUmodule handle_;
  Context& context_;
  std::weak_ptr<ContextState> state_;
  std::shared_ptr<Library> library_;
  std::shared_ptr<const ptx::Module> code_;
  std::vector<uint64_t> addresses_;
  std::vector<uint64_t> owned_;  ///< The addresses that are not of managed variables.
  std::unordered_map<std::string, uint64_t> placeholders_;
  uint64_t constant_bytes_ = 0;

  std::mutex mutex_;
  std::unordered_map<std::string_view, std::weak_ptr<Function>> functions_;
};

}  // namespace softwarp::device
