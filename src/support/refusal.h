#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "support/error.h"

// A refusal is a failure that a real card would not have had: Softwarp lacks the feature. The
// report counts refusals. By default, an Error(NotSupported) that is not quiet is one.
namespace softwarp {

/// A refusal of device code, with any status: a kernel, a module or one of NVIDIA's libraries.
class RefusedCode : public Error {
 public:
  /// `name` is a kernel's symbol or a file's name, as --allow matches it. It may be empty.
  RefusedCode(const Error& error, std::string name) : Error(error), name_(std::move(name)) {}

  [[nodiscard]] const std::string& name() const { return name_; }

 private:
  std::string name_;
};

/// An Error(NotSupported) that a real card gives too, and so is not a refusal.
class CardLimit : public Error {
 public:
  using Error::Error;
};

[[nodiscard]] inline bool is_refusal(const Error& error) {
  if (dynamic_cast<const RefusedCode*>(&error) != nullptr) return true;
  return error.status() == Status::NotSupported && !error.is_quiet() &&
         dynamic_cast<const CardLimit*>(&error) == nullptr;
}

/// Rethrows an error from parsing or lowering PTX. If the module also has machine code, a real card
/// would never read the PTX, so any such error is a refusal.
[[noreturn]] inline void throw_for_code(const Error& error, bool has_machine_code,
                                        std::string_view kernel = {}) {
  if (has_machine_code || is_refusal(error)) throw RefusedCode(error, std::string(kernel));
  throw Error(error);
}

}  // namespace softwarp
