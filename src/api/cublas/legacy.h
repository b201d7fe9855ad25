#pragma once

#include <functional>

#include "api/cublas/routines.h"

// Support for the legacy cuBLAS API (cublas.h), which has no handles. tools/apigen generates its
// entry points from these declarations.
namespace softwarp::api::cublas {

/// Runs a routine on the process's one handle. cublasGetError then reports a failure.
void call_without_handle(const char* name, const std::function<void(Call&)>& routine);

/// A BLAS option given as a character, such as 'N' or 'T'. It converts to the matching enumerator.
/// Throws Error(InvalidValue).
struct BlasChar {
  char letter;

  operator Op() const;
  operator Fill() const;
  operator Side() const;
  operator Diagonal() const;
};

}  // namespace softwarp::api::cublas
