#pragma once

#include <cfenv>

namespace softwarp {

/// A scope in which this thread rounds to nearest, keeps subnormals and has no floating-point
/// traps, as on a card. The thread's previous mode is restored at the end.
class DefaultFloatEnvironment {
 public:
  DefaultFloatEnvironment();
  DefaultFloatEnvironment(const DefaultFloatEnvironment&) = delete;
  DefaultFloatEnvironment& operator=(const DefaultFloatEnvironment&) = delete;
  ~DefaultFloatEnvironment();

 private:
  bool was_default_;
  std::fenv_t previous_;
};

}  // namespace softwarp
