#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "ir/kernel.h"
#include "ir/analysis/shape.h"

namespace softwarp::ir {

/// A sorted list of blocks or of register numbers.
using IdSet = std::vector<uint32_t>;

IdSet united(const IdSet& a, const IdSet& b);
bool contains(const IdSet& set, uint32_t id);

/// Whether it is the barrier of __syncthreads() and its voting forms: number 0, for all threads.
bool is_plain_barrier(const Instruction& instruction);

/// Where a warp's lanes can be apart, and the shapes that follow from it.
///
/// While one block runs, other lanes can wait only at certain later ones. A write must keep the
/// other lanes of a register only if it is live there, and only then does control flow make the
/// register vary. So a loop's counter stays uniform unless it is read after a divergent exit.
class Divergence {
 public:
  Divergence(const Kernel& kernel, const ShapeRules& rules);

  struct BlockFacts {
    bool reached = false;
    IdSet live_in;
    IdSet waiting;           ///< The blocks at which other lanes may be.
    IdSet live_for_waiting;  ///< The registers that those need.
    bool thinned = false;    ///< Whether some lanes may have exited.
    bool diverges = false;   ///< Whether its terminator may send lanes different ways.
  };

  [[nodiscard]] const BlockFacts& operator[](BlockId id) const { return blocks_[id]; }
  /// Whether it is live from one block to the next, or across a barrier.
  [[nodiscard]] bool crosses_blocks(uint32_t number) const { return crosses_blocks_[number]; }
  /// Fits every value that the register holds.
  [[nodiscard]] Shape shape(uint32_t number) const;
  /// Whether a write in this block must leave the inactive lanes alone.
  [[nodiscard]] bool merges(BlockId id, uint32_t number) const;
  /// The register's one definition, if it is cheap index arithmetic that gives a thread the same
  /// value wherever it is evaluated, from registers of which the same holds.
  [[nodiscard]] const Instruction* recipe(uint32_t number) const { return recipes_[number]; }
  /// Lanes that are sent to such a block leave at once, and never wait there.
  [[nodiscard]] bool only_exits(BlockId id) const;
  /// The registers that are live before an instruction.
  [[nodiscard]] IdSet live_before(BlockId id, size_t position) const;
  /// Those that may have been written between the previous plain barrier and an instruction.
  [[nodiscard]] IdSet written_since_barrier(BlockId id, size_t position) const;
  [[nodiscard]] bool has_plain_barrier() const { return has_plain_barrier_; }

 private:
  void find_barriers();
  void find_recipes();
  void settle();
  void visit(BlockId id);
  void widen(uint32_t number, const Shape& shape);
  /// Records that lanes may be at all of `blocks`, of which the earliest runs next.
  void proceed(IdSet blocks, bool thinned);

  const Kernel& kernel_;
  const ShapeRules& rules_;
  std::vector<BlockFacts> blocks_;
  std::vector<std::optional<Shape>> shapes_;
  std::vector<uint8_t> widenings_;
  std::vector<bool> crosses_blocks_;
  std::vector<const Instruction*> recipes_;
  std::vector<IdSet> predecessors_;
  bool has_plain_barrier_ = false;
  bool changed_ = false;
};

}  // namespace softwarp::ir
