#include "common/float_mode.h"

#include <ATen/Parallel.h>

#include <algorithm>

#include "common/library.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::weak, gnu::visibility("default")]] int omp_get_thread_num();

namespace softwarp::bridge {
namespace {

using Modes = std::vector<std::optional<femode_t>>;

bool is_default(const femode_t& mode) {
  constexpr unsigned kDefault = 0x1f80;
  constexpr unsigned kExceptionFlags = 0x3f;
  return (mode.__mxcsr & ~kExceptionFlags) == kDefault;
}

std::optional<femode_t> nondefault_mode() {
  femode_t mode;
  fegetmode(&mode);
  return is_default(mode) ? std::nullopt : std::optional(mode);
}

std::optional<femode_t>& slot_of_this_thread(void* modes) {
  return static_cast<Modes*>(modes)->at(omp_get_thread_num != nullptr ? omp_get_thread_num() : 0);
}

void enter(void* modes) {
  if ((slot_of_this_thread(modes) = nondefault_mode())) fesetmode(FE_DFL_MODE);
}

void leave(void* modes) {
  if (const std::optional<femode_t>& mode = slot_of_this_thread(modes)) fesetmode(&*mode);
}

}  // namespace

DefaultFloatMode::DefaultFloatMode() {
  // A thread inherits its creator's mode. So once the OpenMP workers have been found in the default
  // mode, it is enough to check the calling thread, and they need not be woken.
  thread_local int threads_known_default = 0;
  const int threads = at::get_num_threads();
  if (threads == threads_known_default && !nondefault_mode()) return;
  saved_.resize(threads);
  run_on_omp_team(enter, &saved_);
  if (std::ranges::none_of(saved_, &std::optional<femode_t>::has_value)) saved_.clear();
  threads_known_default = saved_.empty() ? threads : 0;
}

DefaultFloatMode::~DefaultFloatMode() {
  if (!saved_.empty()) run_on_omp_team(leave, &saved_);
}

}  // namespace softwarp::bridge
