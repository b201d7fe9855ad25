#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "ir/analysis/shape.h"
#include "ir/kernel.h"

namespace softwarp::ir {

/// A sorted list of blocks or of register numbers.
using IdSet = std::vector<uint32_t>;

IdSet union_of(const IdSet& a, const IdSet& b);
bool contains(const IdSet& set, uint32_t id);

/// Whether it is __syncthreads() or one of its voting forms: barrier 0, without a thread count.
bool is_syncthreads(const Instruction& instruction);

/// Divergence analysis: finds where a warp's lanes can be in different blocks, and from that the
/// shape of every register. It is a forward data-flow analysis, iterated to a fixed point.
///
/// While one block runs, the other lanes can be waiting only at certain later blocks. A write must
/// preserve the inactive lanes of a register only if the register is live into one of those, and
/// only then does control flow make the register vary. So a loop's counter stays uniform unless it
/// is read after a divergent exit.
class Divergence {
 public:
  Divergence(const Kernel& kernel, const ShapeRules& rules);

  struct BlockFacts {
    bool reached = false;
    IdSet live_in;
    IdSet waiting;             ///< The blocks at which other lanes may wait meanwhile.
    IdSet live_for_waiting;    ///< The registers that are live into those blocks.
    bool some_exited = false;  ///< Whether some lanes may have exited.
    bool diverges = false;     ///< Whether its terminator may send lanes different ways.
  };

  [[nodiscard]] const BlockFacts& operator[](BlockId id) const { return blocks_[id]; }
  /// Whether it is live from one block to the next, or across a barrier.
  [[nodiscard]] bool crosses_blocks(uint32_t number) const { return crosses_blocks_[number]; }
  /// The join of the shapes of all values that the register holds.
  [[nodiscard]] Shape shape(uint32_t number) const;
  /// Whether a write in this block must leave the inactive lanes alone.
  [[nodiscard]] bool needs_masked_write(BlockId id, uint32_t number) const;
  /// The instruction that rematerialises the register, or null. That is its only definition, if it
  /// is cheap index arithmetic on rematerialisable registers, and so gives a thread the same value
  /// wherever it is evaluated.
  [[nodiscard]] const Instruction* remat_instruction(uint32_t number) const {
    return remat_instructions_[number];
  }
  /// Whether the block is just an Exit. Lanes that branch to it leave at once, and never wait
  /// there.
  [[nodiscard]] bool only_exits(BlockId id) const;
  /// The registers that are live before an instruction.
  [[nodiscard]] IdSet live_before(BlockId id, size_t position) const;
  /// The registers that may have been written between the previous __syncthreads() and an
  /// instruction.
  [[nodiscard]] IdSet written_since_barrier(BlockId id, size_t position) const;
  [[nodiscard]] bool has_syncthreads() const { return has_syncthreads_; }

 private:
  void find_barriers();
  void find_rematerialisable();
  void iterate_to_fixed_point();
  void visit(BlockId id);
  void widen(uint32_t number, const Shape& shape);
  /// Records that lanes may be at all of `blocks`, of which the earliest runs next.
  void propagate(IdSet blocks, bool some_exited);

  const Kernel& kernel_;
  const ShapeRules& rules_;
  std::vector<BlockFacts> blocks_;
  std::vector<std::optional<Shape>> shapes_;
  std::vector<uint8_t> widenings_;
  std::vector<bool> crosses_blocks_;
  std::vector<const Instruction*> remat_instructions_;
  std::vector<IdSet> predecessors_;
  bool has_syncthreads_ = false;
  bool changed_ = false;
};

}  // namespace softwarp::ir
