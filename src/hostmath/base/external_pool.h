#pragma once

// A program with its own thread pool, such as PyTorch, can have host math run on that pool.
// Otherwise the two pools would alternate, each spinning on the cores that the other needs, or
// having to be woken for every call.
namespace softwarp::hostmath {

/// Calls `body(data)` on the calling thread and on every thread of the pool, and waits for them
/// all.
using ExternalPool = void (*)(void (*body)(void*), void* data);

void set_external_pool(ExternalPool pool);

/// During its lifetime, parallel_for() on this thread uses the external pool, if one is set.
class ExternalPoolScope {
 public:
  ExternalPoolScope();
  ~ExternalPoolScope();
  ExternalPoolScope(const ExternalPoolScope&) = delete;
  ExternalPoolScope& operator=(const ExternalPoolScope&) = delete;

  /// The pool that this thread uses now, or null.
  static ExternalPool current();

 private:
  ExternalPool before_;
};

}  // namespace softwarp::hostmath
