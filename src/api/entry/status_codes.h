#pragma once

#include "api/entry/guard.h"
#include "support/error.h"

namespace softwarp::api {

/// The code with which the libraries of `family` report `status`.
int status_code(entry::Family family, Status status);

}  // namespace softwarp::api
