#pragma once

#include <cuda.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include "support/error.h"

namespace softwarp::device {
class Context;
struct ContextState;
class Stream;
struct GemmShape;
}  // namespace softwarp::device

// What the math libraries share: checking operands, and putting host math on a stream.
namespace softwarp::api {

/// Throws Error(NotInitialized), with advice, in the forked child of a process that used CUDA.
void refuse_after_fork();

/// Destroying a library's handle frees device memory on a card, and so waits for all the work of
/// the context that made the handle. A fault is left for the program's next call to find.
void wait_before_destroying(const device::Context& context);

/// Whether a card of this compute capability has TF32, and NVIDIA_TF32_OVERRIDE=0 does not forbid
/// it.
[[nodiscard]] bool allows_tf32(unsigned sm);

/// One dimension of an operand. The step counts elements, and may be zero or negative.
struct Axis {
  int64_t length;
  int64_t step;
};

enum class Use : uint8_t { Read, Write, Update };

/// Checks operands, by the program's addresses, against the memory that a context's kernels may
/// touch. The work itself must use host_address().
class Bounds {
 public:
  /// `failure` is InvalidValue during a call, and IllegalAddress inside a stream's work.
  explicit Bounds(const device::Context& context, Status failure = Status::InvalidValue);

  /// Throws unless the elements, of `size` bytes, are aligned and lie in one allocation. An operand
  /// with an empty axis passes, wherever it points.
  void check(std::string_view name, const void* first, int64_t size, std::span<const Axis> axes,
             Use use) const;

  /// The same for `count` contiguous elements.
  void check(std::string_view name, const void* first, int64_t size, int64_t count, Use use) const;

  /// For what the call itself reads or writes. Throws if the pointer is null or to device memory.
  void check_on_host(std::string_view name, const void* pointer) const;

 private:
  std::shared_ptr<device::ContextState> state_;
  Status failure_;
};

/// One of the program's streams, as a library sees it.
class MathStream {
 public:
  /// The default streams are those of the thread's current device.
  explicit MathStream(CUstream stream);

  [[nodiscard]] const device::Context& context() const;
  /// The card's compute capability, such as 80 for 8.0.
  [[nodiscard]] unsigned sm() const;

  /// Queues `body`, or adds it to the graph being captured. It must own copies of its arguments,
  /// and may run many times. `name` is a string literal. In a dry run the stream skips it.
  void submit(const char* name, std::function<void()> body) const;

  /// The same for a GEMM, which the report counts by its shape.
  void submit(const char* name, std::function<void()> body, const device::GemmShape& shape) const;

  /// The same, for a result on the host: returns when it has run. Not during a capture.
  void run(const char* name, std::function<void()> body) const;

 private:
  std::shared_ptr<device::Stream> stream_;
};

}  // namespace softwarp::api
