#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "engine/interpreter/code.h"
#include "engine/jit/abi.h"
#include "engine/jit/compilation.h"
#include "engine/launch/launch.h"

namespace softwarp::engine::jit {

/// A kernel with one block shape, on its way from the interpreter to machine code.
class Variant {
 public:
  Variant(const ir::Kernel& kernel, const interpreter::Code& code, const Launch& launch);

  /// Counts time that the interpreter has spent on it, and compiles it once that is worth while.
  void add_interpreted_time(uint64_t nanoseconds);
  /// Returns when it is compiled, or that has failed.
  void compile_now();

  /// Null until there is machine code.
  [[nodiscard]] Entry entry() const;
  /// For Frame::addresses, once there is an entry.
  [[nodiscard]] const uint64_t* addresses() const { return addresses_.data(); }

 private:
  Compilation& compilation();

  const ir::Kernel& kernel_;
  const interpreter::Code& code_;
  const Dim3 block_;
  const uint32_t parameter_bytes_;
  std::atomic<uint64_t> interpreted_time_ = 0;
  std::once_flag requested_;
  std::vector<uint64_t> addresses_;
  std::optional<Compilation> compilation_;
  std::atomic<const Compilation*> published_ = nullptr;
};

/// Chooses the tier for a kernel's launches, as SOFTWARP_ENGINE says.
class Tier {
 public:
  /// Throws Error if the engine that is asked for cannot be had.
  Tier(const ir::Kernel& kernel, const interpreter::Code& code);

  /// Null if the launch is for the interpreter alone.
  Variant* variant_for(const Launch& launch);

 private:
  enum class Choice : uint8_t { Auto, Interpreter, Jit };
  static Choice choose(const interpreter::Code& code);

  const ir::Kernel& kernel_;
  const interpreter::Code& code_;
  const Choice choice_;
  std::mutex mutex_;
  std::map<std::array<uint64_t, 4>, Variant> variants_;
};

}  // namespace softwarp::engine::jit
