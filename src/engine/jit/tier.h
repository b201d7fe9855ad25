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

/// A kernel specialised for one block shape and parameter size. It is interpreted until its machine
/// code is ready. Thread-safe.
class Variant {
 public:
  Variant(const ir::Kernel& kernel, const interpreter::Code& code, const Launch& launch);

  /// Counts time that the interpreter has spent on it, and compiles it once that is worth while.
  void add_interpreted_time(uint64_t nanoseconds);
  /// Blocks until compilation has succeeded or failed.
  void compile_now();

  /// Null until there is machine code.
  [[nodiscard]] Entry entry() const;
  /// The addresses that take_out_addresses removed from the kernel, so that its code can be cached.
  /// The code reads them through Frame::addresses. Valid once entry() is not null.
  [[nodiscard]] const uint64_t* addresses() const { return addresses_.data(); }

 private:
  /// The first call builds the request and looks it up in the disk cache, but does not compile.
  Compilation& compilation();

  const ir::Kernel& kernel_;
  const interpreter::Code& code_;
  const Dim3 block_;
  const uint32_t parameter_bytes_;
  std::atomic<uint64_t> interpreted_time_ = 0;
  std::once_flag requested_;
  std::vector<uint64_t> addresses_;
  std::optional<Compilation> compilation_;
  /// Points to `compilation_` once that exists, so that entry() needs no lock.
  std::atomic<const Compilation*> published_ = nullptr;
};

/// Tiered compilation of one kernel: chooses between the interpreter and compiled code for each
/// launch, as SOFTWARP_ENGINE says.
class Tier {
 public:
  /// Throws Error(NotSupported) if SOFTWARP_ENGINE is "jit" and the CPU lacks AVX2.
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
  /// By the block's x, y and z, and the parameters' size in bytes.
  std::map<std::array<uint64_t, 4>, Variant> variants_;
};

}  // namespace softwarp::engine::jit
