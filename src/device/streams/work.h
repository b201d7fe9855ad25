#pragma once

#include <functional>
#include <memory>
#include <variant>

#include "device/memory/transfer.h"
#include "engine/program.h"

namespace softwarp::device {

class Function;

/// A kernel with its arguments, checked against the card's limits (modules/launch.h).
struct KernelLaunch {
  std::shared_ptr<Function> function;
  engine::Launch launch;

  void run() const;
};

/// The program's own function, from cudaLaunchHostFunc or a host node.
struct HostCall {
  void (*function)(void*) = nullptr;
  void* user_data = nullptr;

  void run() const;
};

/// Work that a card does with a kernel of NVIDIA's own, such as a GEMM. The closure owns copies of
/// its arguments, since a graph may run it many times, long after the call returned. An Error that
/// it throws becomes the context's sticky error.
struct LibraryCall {
  const char* name = "";  ///< A string literal, for messages.
  std::function<void()> body;

  void run() const { body(); }
};

/// One step of a stream or node of a graph: a value that can be copied and run again.
using Work = std::variant<KernelLaunch, Copy, Fill, HostCall, LibraryCall>;

}  // namespace softwarp::device
