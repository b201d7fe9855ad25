#include "support/float_environment.h"

#ifdef __x86_64__
#include <fpu_control.h>
#include <xmmintrin.h>
#endif

// Every API call comes through here, and fegetenv with fesetenv would take longer than many of
// them. So for a thread in the default mode, only the exception flags are saved and restored.
namespace softwarp {
namespace {

#ifdef __x86_64__

bool is_default() {
  fpu_control_t x87 = 0;
  _FPU_GETCW(x87);
  return x87 == _FPU_DEFAULT && (_mm_getcsr() & ~_MM_EXCEPT_MASK) == _MM_MASK_MASK;
}

void save_flags(std::fenv_t& saved) { saved.__mxcsr = _mm_getcsr(); }

void restore_flags(const std::fenv_t& saved) {
  if (_mm_getcsr() != saved.__mxcsr) _mm_setcsr(saved.__mxcsr);
}

#else

bool is_default() { return false; }
void save_flags(std::fenv_t&) {}
void restore_flags(const std::fenv_t&) {}

#endif

}  // namespace

DefaultFloatEnvironment::DefaultFloatEnvironment() : was_default_(is_default()) {
  if (was_default_) {
    save_flags(previous_);
  } else {
    std::fegetenv(&previous_);
    std::fesetenv(FE_DFL_ENV);
  }
}

DefaultFloatEnvironment::~DefaultFloatEnvironment() {
  if (!was_default_) {
    std::fesetenv(&previous_);
    return;
  }
  if (!is_default()) std::fesetenv(FE_DFL_ENV);  // A user callback has changed the mode.
  restore_flags(previous_);
}

}  // namespace softwarp
