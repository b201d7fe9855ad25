#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "support/error.h"

// An Error(NotSupported) with a message is taken for a refusal: a card would have done what
// Softwarp has not. These two types say otherwise, or say more.
namespace softwarp {

/// A refusal, whatever its status, of device code: a kernel, a module or a foreign library.
class RefusedCode : public Error {
 public:
  /// `name` is a kernel's symbol or a file's name, by which --allow knows it. It may be empty.
  RefusedCode(const Error& error, std::string name) : Error(error), name_(std::move(name)) {}

  [[nodiscard]] const std::string& name() const { return name_; }

 private:
  std::string name_;
};

/// An Error(NotSupported) that a card gives too.
class CardLimit : public Error {
 public:
  using Error::Error;
};

[[nodiscard]] inline bool is_refusal(const Error& error) {
  if (dynamic_cast<const RefusedCode*>(&error) != nullptr) return true;
  return error.status() == Status::NotSupported && !error.message().empty() && !error.is_quiet() &&
         dynamic_cast<const CardLimit*>(&error) == nullptr;
}

/// Throws an error in reading or lowering device code. A card that has machine code to run never
/// looks at the PTX, so then any such error is a refusal.
[[noreturn]] inline void throw_for_code(const Error& error, bool has_machine_code,
                                        std::string_view kernel = {}) {
  if (has_machine_code || is_refusal(error)) throw RefusedCode(error, std::string(kernel));
  throw Error(error);
}

}  // namespace softwarp
