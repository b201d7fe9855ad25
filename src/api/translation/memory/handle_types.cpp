#include "api/translation/memory/handle_types.h"

#include <cuda.h>

#include "api/arguments/checks.h"

namespace softwarp::api {

void require_descriptor_type(unsigned type) {
  require(asks_for_descriptor(type), "the handle type must be a POSIX file descriptor");
}

bool asks_for_descriptor(unsigned types) {
  if ((types & CU_MEM_HANDLE_TYPE_FABRIC) != 0) {
    // Quiet, because most cards lack them too: PyTorch and NCCL try them first, and fall back.
    throw Error(Status::NotSupported, "fabric handles are not supported").quiet();
  }
  require_at_most(types, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, "handle type");
  return types != CU_MEM_HANDLE_TYPE_NONE;
}

}  // namespace softwarp::api
