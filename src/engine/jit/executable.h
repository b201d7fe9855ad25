#pragma once

#include <string_view>

#include "engine/jit/pages.h"

namespace softwarp::engine::jit {

/// A copy of position-independent code that starts on a page, and can be run but not written.
class Executable {
 public:
  /// Throws Error, as it does where the system forbids making code at run time.
  explicit Executable(std::string_view code);

  [[nodiscard]] const void* entry() const { return pages_.data(); }

 private:
  Pages pages_;
};

}  // namespace softwarp::engine::jit
