#include <nccl.h>

#include "api/entry/status_codes.h"
#include "collectives/failure.h"

namespace softwarp::api {

int nccl_code(Status status) {
  namespace ranks = collectives;
  if (status == ranks::kSystemFailure) return ncclSystemError;
  if (status == ranks::kTimeout) return ncclTimeout;
  if (status == ranks::kRemoteFailure || status == ranks::kBrokenConnection) return ncclRemoteError;
  switch (status) {
    case Status::InvalidValue:
    case Status::InvalidHandle: return ncclInvalidArgument;
    case ranks::kInvalidUsage:
    case Status::NotSupported: return ncclInvalidUsage;
    case Status::Unknown: return ncclInternalError;
    default: return ncclUnhandledCudaError;
  }
}

}  // namespace softwarp::api
