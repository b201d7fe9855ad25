#pragma once

// What the C functions share: their errors and their matrices.

#include <cstdio>
#include <new>

#include "lowbit/error.h"
#include "lowbit/matrix.h"
#include "lowbit/ortho_c.h"

namespace lowbit {

/// Holds a path and a cause. Unlike a std::string, writing to it cannot throw.
inline thread_local char last_error[4608];

inline orth_status_t report(orth_status_t status, const char* message) {
  std::snprintf(last_error, sizeof last_error, "%s", message);
  return status;
}

inline orth_status_t status_of(Error::Kind kind) {
  switch (kind) {
    case Error::Kind::InvalidArgument: return ORTH_INVALID_ARGUMENT;
    case Error::Kind::Unsupported: return ORTH_UNSUPPORTED;
    case Error::Kind::File: return ORTH_FILE_ERROR;
    case Error::Kind::Cuda: return ORTH_CUDA_ERROR;
  }
  return ORTH_INTERNAL_ERROR;
}

/// Runs `body`, and lets no exception out.
template <class Body>
orth_status_t guard(Body body) {
  try {
    body();
    return ORTH_SUCCESS;
  } catch (const Error& error) {
    return report(status_of(error.kind()), error.what());
  } catch (const std::bad_alloc&) {
    return report(ORTH_OUT_OF_HOST_MEMORY, "the host is out of memory");
  } catch (const std::exception& error) {
    return report(ORTH_INTERNAL_ERROR, error.what());
  }
}

inline Matrix from_c(const orth_matrix_t& matrix) {
  return {matrix.data, DataType{matrix.type}, matrix.rows, matrix.columns, matrix.stride};
}

}  // namespace lowbit
