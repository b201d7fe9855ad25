#pragma once

// The exception type of the C++ API.

#include <stdexcept>
#include <string>

#include "lowbit/export.h"

namespace lowbit {

/// What every function throws, apart from std::bad_alloc. The message names the cause.
class LOWBIT_API Error : public std::runtime_error {
 public:
  enum class Kind {
    InvalidArgument,
    Unsupported,  ///< The card, or this build of the library, lacks what was asked for.
    File,
    Cuda,
  };

  Error(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

}  // namespace lowbit
