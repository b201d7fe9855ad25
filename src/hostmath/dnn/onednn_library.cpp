#include "hostmath/dnn/onednn_library.h"

#include <new>

#include "hostmath/dnn/convolution.h"
#include "hostmath/openblas.h"
#include "hostmath/private_library.h"
#include "support/error.h"

namespace softwarp::hostmath::dnn {
namespace onednn {
namespace {

Library load() {
  Library library{open_private_library("dnnl")};
  check(library.engine_create(&library.engine, dnnl_cpu, 0), "start");
  check(library.primitive_attr_create(&library.attributes), "start");
  check(library.primitive_attr_set_scratchpad_mode(library.attributes, dnnl_scratchpad_mode_user),
        "start");
  return library;
}

}  // namespace

const Library& Library::get() {
  static const Library loaded = load();
  return loaded;
}

void check(dnnl_status_t status, const char* action) {
  if (status == dnnl_out_of_memory) throw std::bad_alloc();
  if (status != dnnl_success) {
    throw Error(Status::Unknown, "oneDNN failed to {} (status {})", action, int{status});
  }
}

OneThread::OneThread() {
  const Library& library = Library::get();
  if (library.set_threads == nullptr) return;
  before_ = library.get_threads();
  library.set_threads(1);
}

OneThread::~OneThread() {
  if (before_ > 0) Library::get().set_threads(before_);
}

}  // namespace onednn

void prepare_convolutions() {
  onednn::Library::get();
  openblas::load();
}

}  // namespace softwarp::hostmath::dnn
