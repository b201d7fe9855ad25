#pragma once

#include "api/entry/guard.h"
#include "support/error.h"

namespace softwarp::api {

inline constexpr int kFirstOwnStatus = 1 << 16;

/// Wraps a code that only one library has, such as CUFFT_INVALID_PLAN, so that an Error can carry
/// it.
constexpr Status own_status(int code) { return Status{kFirstOwnStatus + code}; }

/// The code with which the libraries of `family` report `status`.
int status_code(entry::Family family, Status status);

/// Its parts for the libraries whose codes follow no common pattern, each in the library's folder.
int cublas_code(Status status);
int nccl_code(Status status);

}  // namespace softwarp::api
