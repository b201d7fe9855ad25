#pragma once

#include <cuda.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "device/memory/transfer.h"
#include "device/modules/launch.h"
#include "device/queues/host_call.h"
#include "device/streams/operand.h"

// The kinds of work that a stream runs.
namespace softwarp::device {

class Context;

/// A batch of `count` GEMMs, each of an m x k and a k x n matrix.
struct GemmShape {
  const char* type = "";  ///< Of the factors, as a string literal: "fp32", "bf16", "complex64".
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  int64_t count = 1;
  bool complex = false;

  [[nodiscard]] double flops() const {
    const auto real = [](int64_t value) { return static_cast<double>(value); };
    return (complex ? 8 : 2) * real(m) * real(n) * real(k) * real(count);
  }
};

/// Work that a card does with a kernel of NVIDIA's own, such as a GEMM. The closure owns copies of
/// its arguments, since a graph may run it many times, long after the call returned. An Error that
/// it throws becomes the context's sticky error.
struct LibraryCall {
  const char* name = "";  ///< A string literal, for messages.
  std::function<void()> body;
  std::optional<GemmShape> gemm = std::nullopt;  ///< For the report, if it is a GEMM.
  std::vector<Operand> operands{};               ///< Only under --check.

  void run() const;
};

/// Stream memory operations: waits on and writes to single words, from cuStreamWaitValue32 and its
/// relatives.
struct StreamMemOps {
  static constexpr unsigned kMaxCount = 255;  ///< cuStreamBatchMemOp's limit.

  const Context* context = nullptr;  ///< A wait ends if it faults.
  std::vector<CUstreamBatchMemOpParams> operations;

  /// Throws Error(InvalidValue) for a wrong flag, or a word that the context cannot access.
  void check() const;
  void run() const;
};

/// One step of a stream or node of a graph: a value that can be copied and run again.
using Work = std::variant<KernelLaunch, Copy, Fill, HostCall, LibraryCall, StreamMemOps>;

}  // namespace softwarp::device
