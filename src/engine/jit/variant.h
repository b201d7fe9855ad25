#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "engine/jit/abi.h"
#include "engine/jit/compilation.h"
#include "engine/jit/handover.h"

namespace softwarp::engine::jit {

/// What all variants of a kernel have in common.
struct Source {
  explicit Source(const ir::Kernel& lowered);

  const ir::Kernel& kernel;
  std::vector<uint32_t> reads;  ///< How often each register is read.
  /// What take_out_addresses() removes from the kernel, so that its code can be cached. The code
  /// reads them through Frame::addresses.
  std::vector<uint64_t> addresses;
  std::string digest;  ///< Of the kernel without them.
};

/// A kernel specialised for some assumptions. It has no machine code until it is hot. Thread-safe.
///
/// With Options::shuffles, the code must arrive at the same point in every run. So the cache is not
/// consulted until the variant is hot, and add_time() then waits for the compiler.
class Variant {
 public:
  /// Looks in the disk cache. The variant must be `threshold_scale` times as hot as usual to be
  /// compiled.
  Variant(const Source& source, Options options, uint32_t threshold_scale);

  /// Counts time that slower code has spent on its launches, and compiles it once that is worth
  /// while. `in_long_loop` says that a block has gone on for long without a barrier.
  void add_time(uint64_t nanoseconds, bool in_long_loop);
  /// Blocks until compilation has succeeded or failed.
  void compile_now();
  /// If an earlier run found it hot, but ended before the compiler did: compiles it, and waits a
  /// limited time.
  void finish_interrupted();

  /// Null until there is machine code.
  [[nodiscard]] Entry entry() const {
    return is_settled() ? reinterpret_cast<Entry>(const_cast<void*>(compilation_->entry()))
                        : nullptr;
  }
  /// False while Options::shuffles holds the code back.
  [[nodiscard]] bool is_settled() const { return is_settled_.load(std::memory_order_acquire); }
  [[nodiscard]] const Source& source() const { return source_; }
  /// Made on first use, since most kernels never leave compiled code. There must be an entry.
  const Handover& handover();

 private:
  void start(bool resumable, bool in_background);
  void settle(bool resumable);

  const Source& source_;
  const Options options_;
  const uint64_t threshold_;
  std::optional<Compilation> compilation_;
  std::atomic<bool> is_settled_;
  std::once_flag settled_;
  std::atomic<uint64_t> time_ = 0;
  std::atomic<bool> has_long_loop_ = false;
  std::once_flag resumed_;
  std::once_flag planned_;
  std::unique_ptr<const Handover> handover_;
};

}  // namespace softwarp::engine::jit
