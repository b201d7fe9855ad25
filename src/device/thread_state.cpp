#include "device/thread_state.h"

#include <pthread.h>

#include "support/error.h"

namespace softwarp::device {
namespace {

thread_local ThreadState* state = nullptr;

// A key's destructor runs after those of thread_local objects, and not at all on exit().
pthread_key_t make_key() {
  pthread_key_t key{};
  pthread_key_create(&key, [](void* ended) {
    state = nullptr;
    delete static_cast<ThreadState*>(ended);
  });
  return key;
}

}  // namespace

void ThreadState::set_current(Context* context) {
  if (!contexts.empty()) contexts.pop_back();
  if (context != nullptr) contexts.push_back(context);
}

ThreadState& this_thread() {
  if (state == nullptr) {
    static const pthread_key_t key = make_key();
    state = new ThreadState();
    pthread_setspecific(key, state);
  }
  return *state;
}

void refuse_in_host_function() {
  if (this_thread().in_host_function) {
    throw Error(Status::NotPermitted, "a host function or stream callback must not wait for CUDA");
  }
}

}  // namespace softwarp::device
