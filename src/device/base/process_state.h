#pragma once

#include <pthread.h>

// State with the lifetime of the process or of a thread, and what a fork does to it.
namespace softwarp::device {

/// The process's one T, made on first use. It is never destroyed, so that calls from atexit
/// handlers and static destructors work, and so that stream threads may outlive main().
template <class T>
T& global() {
  static T* const instance = new T();
  return *instance;
}

/// The calling thread's one T, made on first use. Unlike a thread_local, it still exists in static
/// destructors: a pthread key's destructor runs after those of thread_local objects, and not at all
/// on exit().
template <class T>
T& per_thread() {
  static thread_local T* instance = nullptr;
  if (instance == nullptr) {
    static const pthread_key_t key = [] {
      pthread_key_t created{};
      pthread_key_create(&created, [](void* value) {
        instance = nullptr;
        delete static_cast<T*>(value);
      });
      return created;
    }();
    instance = new T();
    pthread_setspecific(key, instance);
  }
  return *instance;
}

/// Called when the driver is initialised. From then on forked() is true in every child.
void watch_for_fork();
/// Whether this is the child of a process that had initialised the driver. It has the parent's
/// locks but none of its threads, so it must not touch the driver's state.
[[nodiscard]] bool forked();

/// Throws Error(NotInitialized), for a call before cuInit or in a forked child. It is quiet:
/// programs probe for an initialised driver, and a child runs the destructors that it inherited.
[[noreturn]] void throw_not_initialized();

}  // namespace softwarp::device
