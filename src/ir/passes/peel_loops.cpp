#include <utility>

#include "ir/analysis/liveness.h"
#include "ir/analysis/trip_counts.h"
#include "ir/passes/passes.h"

namespace softwarp::ir {
namespace {

class Peeler {
 public:
  explicit Peeler(const Kernel& kernel)
      : kernel_(kernel),
        live_in_(find_liveness(kernel.blocks, kernel.registers.size(), kernel.entry).live_in),
        edges_to_(kernel.blocks.size()),
        latest_(kernel.blocks.size()),
        written_(kernel.registers.size()) {}

  void add(const BlockCopy& copy) {
    const Block& original = kernel_.blocks[copy.block];
    const auto id = static_cast<BlockId>(blocks.size());
    if (copy.block == kernel_.entry && !entry) entry = id;
    latest_[copy.block] = id;
    for (const auto [from, index] : std::exchange(edges_to_[copy.block], {})) {
      blocks[from].successors[index] = id;
    }
    blocks.push_back(original);
    if (copy.peeled_until != 0) {
      for (const Instruction& instruction : original.instructions) {
        for (const Value result : instruction.results) written_[result.bits] = true;
      }
    }
    for (size_t index = 0; index < original.successors.size(); ++index) {
      const BlockId target = original.successors[index];
      if (target <= copy.block && !copy.leads_on) {
        blocks[id].successors[index] = latest_[target];
      } else if (copy.peeled_until != 0 && target > copy.peeled_until) {
        add_exit({id, index}, target);
      } else {
        edges_to_[target].push_back({id, index});
      }
    }
  }

  std::vector<Block> blocks;
  std::optional<BlockId> entry;

 private:
  struct Edge {
    BlockId from;
    size_t index;
  };

  /// All iterations leave for one block. Moving each register to itself on the way keeps their
  /// values in separate webs.
  void add_exit(Edge edge, BlockId target) {
    const uint32_t step = kernel_.blocks[target].instructions.front().step;
    Block exit{.instructions = {}, .successors = {target}, .cases = {}};
    for (const uint32_t number : live_in_[target]) {
      const Value value = kernel_.registers[number];
      if (!written_[number] || value.type == Type::Pred) continue;
      exit.instructions.push_back(
          {.op = Op::Move, .operands = {value}, .results = {value}, .step = step});
    }
    if (!exit.instructions.empty()) {
      exit.instructions.push_back({.op = Op::Jump, .step = step});
      const auto id = static_cast<BlockId>(blocks.size());
      blocks[edge.from].successors[edge.index] = id;
      blocks.push_back(std::move(exit));
      edge = {id, 0};
    }
    edges_to_[target].push_back(edge);
  }

  const Kernel& kernel_;
  const std::vector<IdSet> live_in_;
  std::vector<std::vector<Edge>> edges_to_;  ///< Those that wait for a block's next copy.
  std::vector<BlockId> latest_;
  std::vector<bool> written_;  ///< In a peeled iteration.
};

}  // namespace

void peel_loops(Kernel& kernel, const Assumptions& assumptions) {
  const std::vector<BlockCopy> copies = choose_copies(kernel, assumptions);
  if (copies.size() == kernel.blocks.size()) return;
  Peeler peeler(kernel);
  for (const BlockCopy& copy : copies) peeler.add(copy);
  kernel.entry = peeler.entry.value_or(0);
  kernel.blocks = std::move(peeler.blocks);
}

}  // namespace softwarp::ir
