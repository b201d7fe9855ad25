#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "engine/launch/environment.h"
#include "ir/kernel.h"
#include "support/dim3.h"

namespace softwarp::engine {

/// One launch. The device has checked it against the card's limits.
struct Launch {
  Dim3 grid;
  Dim3 block;
  Dim3 cluster;  ///< It divides the grid, and the kernel was lowered for it.
  uint32_t dynamic_shared_bytes = 0;
  std::vector<std::byte> parameters;
  bool cooperative = false;
  uint32_t stack_bytes = 1024;   ///< What recursion and alloca may add to local memory.
  uint32_t multiprocessors = 1;  ///< For %smid and %nsmid.
  /// How many the card holds at once, and so may wait on each other.
  uint32_t resident_blocks = 1;
  uint32_t clock_khz = 1000000;  ///< The rate of %clock.
};

/// What one thread or block of a kernel takes.
struct Resources {
  uint32_t static_shared_bytes = 0;
  uint32_t local_bytes = 0;
  uint32_t live_registers = 0;  ///< Most 32-bit values live at once: an estimate of ptxas's count.
};

/// A kernel, ready to run. Several streams may run it at once.
class Program {
 public:
  explicit Program(ir::Kernel kernel);
  Program(Program&&) noexcept;
  Program& operator=(Program&&) noexcept;
  ~Program();

  [[nodiscard]] const Resources& resources() const;

  /// Runs the grid on the calling thread and on any idle workers, and returns when it has ended.
  /// A fault throws the Error that becomes sticky; its message names kernel, block and thread.
  void run(const Launch& launch, Environment& environment) const;

 private:
  struct State;
  std::unique_ptr<const State> state_;
};

}  // namespace softwarp::engine
