// libisolation.so, the first library in each namespace that open_isolated_library() creates.
//
// dlmopen gives a namespace its own copy of libc, which knows nothing of the program's threads,
// forks or environment. The dynamic linker searches a namespace's first library before all others,
// so the definitions here replace that copy's, in this namespace only, as LD_PRELOAD would.

#include <malloc.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <clocale>

#include "support/isolation/host_libc.h"

namespace {

const softwarp::HostLibc* host = nullptr;

struct ThreadStart {
  void* (*body)(void*);
  void* argument;
};

void* run_thread(void* allocated) {
  const ThreadStart start = *static_cast<ThreadStart*>(allocated);
  host->free(allocated);
  uselocale(LC_GLOBAL_LOCALE);  // See open_isolated_library().
  return start.body(start.argument);
}

}  // namespace

void softwarp_connect_libc(const softwarp::HostLibc* libc) {
  host = libc;
  // This copy of `environ` would dangle once the program's setenv reallocates the array.
  static std::array<char*, 1> no_variables{};
  environ = no_variables.data();
}

#pragma GCC visibility push(default)
extern "C" {

// The heap, as in "Replacing malloc" in glibc's manual. Only the libc that started a thread frees
// that thread's malloc cache, so a second heap would leak with every thread that ends.
void* malloc(size_t size) noexcept { return host->malloc(size); }
void* calloc(size_t count, size_t size) noexcept { return host->calloc(count, size); }
void* realloc(void* block, size_t size) noexcept { return host->realloc(block, size); }
void free(void* block) noexcept { host->free(block); }
void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return host->aligned_alloc(alignment, size);
}
void* memalign(size_t alignment, size_t size) noexcept { return aligned_alloc(alignment, size); }
int posix_memalign(void** block, size_t alignment, size_t size) noexcept {
  return host->posix_memalign(block, alignment, size);
}

char* getenv(const char* name) noexcept { return host->getenv(name); }

// Threads. Two copies of libc would hand out the same keys for the same slots of a thread (glibc
// bug 24776), and only the one that started a thread runs destructors when it ends.
int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*body)(void*),
                   void* argument) noexcept {
  auto* const start = static_cast<ThreadStart*>(host->malloc(sizeof(ThreadStart)));
  if (start == nullptr) return EAGAIN;
  *start = {body, argument};
  const int error = host->pthread_create(thread, attributes, run_thread, start);
  if (error != 0) host->free(start);
  return error;
}
int pthread_detach(pthread_t thread) noexcept { return host->pthread_detach(thread); }
int pthread_join(pthread_t thread, void** result) { return host->pthread_join(thread, result); }
int pthread_key_create(pthread_key_t* key, void (*destructor)(void*)) noexcept {
  return host->pthread_key_create(key, destructor);
}
int pthread_key_delete(pthread_key_t key) noexcept { return host->pthread_key_delete(key); }
void* pthread_getspecific(pthread_key_t key) noexcept { return host->pthread_getspecific(key); }
int pthread_setspecific(pthread_key_t key, const void* value) noexcept {
  return host->pthread_setspecific(key, value);
}

// NOLINTBEGIN(readability-identifier-naming): the C++ ABI names these
int __cxa_thread_atexit_impl(void (*destructor)(void*), void* object, void* library) {
  return host->thread_atexit(destructor, object, library);
}

// Static objects are never destroyed. At exit, the dynamic linker finalizes this namespace before
// the program's libraries, while streams may still be running here and destructors may call in.
int __cxa_atexit(void (* /*destructor*/)(void*), void* /*object*/, void* /*library*/) { return 0; }
// NOLINTEND(readability-identifier-naming)
}
#pragma GCC visibility pop
