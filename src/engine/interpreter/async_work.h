#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <span>
#include <vector>

#include "engine/interpreter/memory.h"
#include "ir/tensor_memory.h"

// A card does bulk copies and tcgen05's work in the background. Here that happens only when a
// thread asks whether it is done, so that a missing wait shows as a wrong result.
namespace softwarp::engine::interpreter {

using Task = std::function<void()>;

/// A block's unfinished work, and its tensor memory.
struct Background {
  struct Signalled {
    uint32_t mbarrier;  ///< In this block.
    Task task;
  };
  struct Grouped {
    uint32_t thread;
    uint32_t commits;  ///< How many the thread has made since.
    Task task;
  };
  /// What one warp has asked of the tensor core. It is done in order.
  struct Pipeline {
    std::deque<Task> tasks;
    uint64_t done = 0;

    [[nodiscard]] uint64_t issued() const { return done + tasks.size(); }
    void run_until(uint64_t count);
  };

  std::vector<Signalled> signalled;
  std::vector<Grouped> grouped;
  std::array<Pipeline, kWarpSize> pipelines;

  std::vector<uint32_t> tensor_memory;  ///< Column after column.
  uint32_t allocated = 0;               ///< A bit for each 32 columns.
  const Step* allocation = nullptr;     ///< The latest.
};

Background& background_of(BlockState& block);
/// For a block that has ended: lands its stores, and faults if it still holds tensor memory.
void finish_background(BlockState& block);

/// The thread that started some work, to which that work's faults belong.
struct Issuer {
  const Step* step;
  Warp* warp;
  uint32_t lane;

  template <class T>
  [[nodiscard]] T operand(size_t index) const {
    return warp->at<T>(warp->block.code.operand(step, index))[lane];
  }
  [[noreturn]] void fault(Status status, std::string_view cause) const {
    warp->fault(step, lane, status, cause);
  }

  /// The host's address for `size` bytes at a generic one.
  [[nodiscard]] std::byte* reach(uint64_t address, uint64_t size, uint32_t alignment,
                                 Access access) const;
  /// The same for a shared::cluster address.
  [[nodiscard]] std::byte* reach_shared(uint32_t address, uint64_t size, uint32_t alignment) const {
    return reach(ir::kSharedWindow + address, size, alignment, Access::Write);
  }
  /// A shared::cluster address in the thread's own block.
  [[nodiscard]] uint32_t own(uint32_t address) const {
    return ir::in_block(address, warp->block.rank);
  }

  /// Has `task` run when the mbarrier is next tested, which then gets the arrivals and the bytes.
  void signal_after(uint32_t mbarrier, uint32_t arrivals, uint32_t bytes, Task task) const;
  /// Has `task` run when the thread waits for its bulk group.
  void add_to_group(Task task) const;
};

}  // namespace softwarp::engine::interpreter
