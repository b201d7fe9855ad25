#include "hostmath/dnn/convolution/onednn_library.h"

#include <new>
#include <utility>

#include "hostmath/dnn/convolution/convolution.h"
#include "hostmath/openblas/openblas.h"
#include "support/error.h"
#include "support/private_library.h"

namespace softwarp::hostmath::dnn {
namespace onednn {
namespace {

/// oneDNN keeps the limit for each thread, and plans its kernels for it. Softwarp divides the work
/// itself, and gives oneDNN no thread pool.
void prepare_thread(const Library& library) {
  thread_local bool prepared = false;
  if (std::exchange(prepared, true)) return;
  library.use_locale(LC_GLOBAL_LOCALE);
  check(library.threadpool_interop_set_max_concurrency(1), "limit its threads");
}

Library load() {
  Library library{open_isolated_library("onednn/libdnnl.so.3")};
  prepare_thread(library);
  check(library.engine_create(&library.engine, dnnl_cpu, 0), "start");
  check(library.primitive_attr_create(&library.attributes), "start");
  check(library.primitive_attr_set_scratchpad_mode(library.attributes, dnnl_scratchpad_mode_user),
        "start");
  return library;
}

}  // namespace

const Library& Library::get() {
  static const Library loaded = load();
  prepare_thread(loaded);
  return loaded;
}

void check(dnnl_status_t status, const char* action) {
  if (status == dnnl_out_of_memory) throw std::bad_alloc();
  if (status != dnnl_success) {
    throw Error(Status::Unknown, "oneDNN failed to {} (status {})", action, int{status});
  }
}

}  // namespace onednn

void prepare_convolutions() {
  onednn::Library::get();
  openblas::load();
}

}  // namespace softwarp::hostmath::dnn
