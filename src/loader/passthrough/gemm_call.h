#pragma once

#include <driver_types.h>

#include <optional>

#include "observe/trace/events.h"
#include "observe/trace/signature.h"

namespace softwarp::loader {

struct GemmCall {
  observe::trace::Gemm gemm;
  cudaStream_t stream = nullptr;
};

/// Whether it multiplies matrices of one shape on a stream.
[[nodiscard]] bool is_gemm(const observe::trace::Signature& signature);

/// Reads the arguments of such a function, and asks its library about the handles among them.
[[nodiscard]] std::optional<GemmCall> read_gemm(const observe::trace::Site& site,
                                                const observe::trace::Frame& frame);

}  // namespace softwarp::loader
