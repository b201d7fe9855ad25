#pragma once

#include <memory>
#include <vector>

#include "engine/jit/compiler/addressing.h"
#include "engine/jit/compiler/fallback.h"
#include "engine/jit/compiler/prefetch.h"

namespace softwarp::engine::jit {

/// Emits the loads, stores and atomics of one basic block.
///
/// Consecutive loads, or consecutive stores, wait in a batch. A batch has one branch to the slow
/// path, accesses through one address share a check, and a lane's neighbouring elements move as
/// one.
class MemoryEmitter {
 public:
  /// With `outlines`, an access that needs a check is a call, which is quicker to compile.
  MemoryEmitter(Context& context, Graph& graph, Addressing& addressing, Outliner& outliner,
                Fallback& fallback, bool outlines)
      : c_(context),
        graph_(graph),
        addressing_(addressing),
        outliner_(outliner),
        fallback_(fallback),
        prefetcher_(context),
        outlines_(outlines) {}

  /// Whether the access can join the batch. If not, flush() must come first.
  [[nodiscard]] bool fits(const Operation& access) const;
  void add(const Operation& access);
  [[nodiscard]] bool has_batch() const { return !batch_.empty(); }
  /// Emits the batch. Loads that need no check are emitted only when their values are asked for.
  void flush();
  /// Emits those too, as is necessary before memory changes.
  void finish_loads();

 private:
  struct Group {
    AccessGroup extent;
    Placement placement{};
    std::vector<const Operation*> members{};
  };
  /// Elements that neighbour each other in each lane, and the nodes that they are.
  struct Unit {
    int64_t offset;
    uint32_t element_bytes;
    std::vector<Nodes> elements;
  };

  [[nodiscard]] bool needs_check(const Operation& access) const;
  [[nodiscard]] bool is_outlined(const Operation& access) const;
  [[nodiscard]] bool is_batched(const Operation& access) const;
  void emit_alone(const Operation& access);
  /// `prepare` gives the slow path, if one is needed.
  Values emit_checked(const Operation& access, llvm::function_ref<Fallback::Call()> prepare);
  Values emit_interpreted(const Operation& access, Value* step);
  /// A call to a function that makes the access. Without a fast path it asks the interpreter at
  /// once. With one, it takes a guessed address as varying.
  Fallback::Call prepare_call(const Operation& access, Value* site, bool has_fast_path);
  Values data_of(llvm::ArrayRef<Node*> nodes, uint32_t element_bytes);
  std::vector<Group> place_groups();
  std::vector<Unit> find_units(const Group& group);
  Values load_unit(const Placement& placement, const Unit& unit);
  void load_later(const Placement& placement, const Unit& unit);
  /// In vector code: whether the loads are of a few bytes that all lanes share.
  [[nodiscard]] bool is_small_and_uniform(const Group& group) const;
  void flush_loads(const std::vector<Group>& groups);
  void flush_stores(const std::vector<Group>& groups);
  void prefetch(const Group& group);
  Fallback::Call prepare_slow_path(const std::vector<Group>& groups);

  Context& c_;
  Graph& graph_;
  Addressing& addressing_;
  Outliner& outliner_;
  Fallback& fallback_;
  Prefetcher prefetcher_;
  const bool outlines_;
  std::vector<Operation> batch_;
  uint32_t batch_number_ = 1;
  bool is_checked_ = false;
  uint32_t vectors_ = 0;  ///< How many the batch loads.
  Nodes unemitted_;
};

}  // namespace softwarp::engine::jit
