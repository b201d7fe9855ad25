#pragma once

#include <dlfcn.h>
#include <pthread.h>

#include <cstddef>
#include <cstdlib>

// The interface between support/private_library.cpp and libisolation.so.
namespace softwarp {

/// The functions of the program's libc that an isolated library uses in place of its own libc's.
/// They are the ones whose state belongs to a whole process or a whole thread: see interposers.cpp.
struct HostLibc {
  void* handle;  ///< From dlopen. Every other member is looked up in it.

  // NOLINTBEGIN(bugprone-macro-parentheses): the argument is the name being declared
#define SOFTWARP_IMPORT(name) \
  decltype(&::name) name = reinterpret_cast<decltype(name)>(dlsym(handle, #name))
  // NOLINTEND(bugprone-macro-parentheses)
  SOFTWARP_IMPORT(malloc);
  SOFTWARP_IMPORT(calloc);
  SOFTWARP_IMPORT(realloc);
  SOFTWARP_IMPORT(aligned_alloc);
  SOFTWARP_IMPORT(posix_memalign);
  SOFTWARP_IMPORT(free);
  SOFTWARP_IMPORT(getenv);
  SOFTWARP_IMPORT(pthread_create);
  SOFTWARP_IMPORT(pthread_detach);
  SOFTWARP_IMPORT(pthread_join);
  SOFTWARP_IMPORT(pthread_key_create);
  SOFTWARP_IMPORT(pthread_key_delete);
  SOFTWARP_IMPORT(pthread_getspecific);
  SOFTWARP_IMPORT(pthread_setspecific);
#undef SOFTWARP_IMPORT

  /// Registers the destructor of a thread_local object. No header declares it.
  using ThreadAtExit = int (*)(void (*destructor)(void*), void* object, void* library);
  ThreadAtExit thread_atexit =
      reinterpret_cast<ThreadAtExit>(dlsym(handle, "__cxa_thread_atexit_impl"));
};

}  // namespace softwarp

/// Must be called before any other library enters the namespace. `libc` is never destroyed.
extern "C" [[gnu::visibility("default")]] void softwarp_connect_libc(
    const softwarp::HostLibc* libc);
