#pragma once

#include <dlfcn.h>
#include <oneapi/dnnl/dnnl.h>
#include <oneapi/dnnl/dnnl_threadpool.h>

#include <clocale>

namespace softwarp::hostmath::dnn::onednn {

/// The C API of Softwarp's own oneDNN, which is loaded into a link-map namespace of its own.
struct Library {
  /// Loads it on first use, or throws, and prepares the calling thread to use it.
  static const Library& get();

  void* handle;
  dnnl_engine_t engine = nullptr;
  /// Primitives with these take their scratch memory from the caller, so threads can share them.
  dnnl_primitive_attr_t attributes = nullptr;

  // NOLINTBEGIN(bugprone-macro-parentheses): the argument is the name being declared
#define SOFTWARP_IMPORT(name) \
  decltype(&dnnl_##name) name = reinterpret_cast<decltype(name)>(dlsym(handle, "dnnl_" #name))
  // NOLINTEND(bugprone-macro-parentheses)
  SOFTWARP_IMPORT(engine_create);
  SOFTWARP_IMPORT(memory_create);
  SOFTWARP_IMPORT(memory_desc_equal);
  SOFTWARP_IMPORT(memory_desc_get_size);
  SOFTWARP_IMPORT(memory_destroy);
  SOFTWARP_IMPORT(primitive_attr_create);
  SOFTWARP_IMPORT(primitive_attr_set_scratchpad_mode);
  SOFTWARP_IMPORT(primitive_create);
  SOFTWARP_IMPORT(primitive_desc_destroy);
  SOFTWARP_IMPORT(primitive_desc_query_md);
  SOFTWARP_IMPORT(primitive_destroy);
  SOFTWARP_IMPORT(primitive_execute);
  SOFTWARP_IMPORT(reorder_primitive_desc_create);
  SOFTWARP_IMPORT(sgemm);
  SOFTWARP_IMPORT(stream_create);
  SOFTWARP_IMPORT(stream_destroy);
  SOFTWARP_IMPORT(convolution_backward_data_primitive_desc_create);
  SOFTWARP_IMPORT(convolution_backward_weights_primitive_desc_create);
  SOFTWARP_IMPORT(convolution_forward_primitive_desc_create);
  SOFTWARP_IMPORT(memory_desc_clone);
  SOFTWARP_IMPORT(memory_desc_create_with_strides);
  SOFTWARP_IMPORT(memory_desc_create_with_tag);
  SOFTWARP_IMPORT(memory_desc_destroy);
  SOFTWARP_IMPORT(threadpool_interop_set_max_concurrency);
#undef SOFTWARP_IMPORT

  /// libc's, in the library's namespace.
  decltype(&uselocale) use_locale =
      reinterpret_cast<decltype(use_locale)>(dlsym(handle, "uselocale"));
};

/// Throws unless `status` is success.
void check(dnnl_status_t status, const char* action);

}  // namespace softwarp::hostmath::dnn::onednn
