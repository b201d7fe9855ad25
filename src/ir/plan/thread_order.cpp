#include "ir/plan/thread_order.h"

#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include "ir/analysis/regions.h"

namespace softwarp::ir {
namespace {

constexpr uint32_t kVectorLanes = 16;
constexpr int64_t kVectorBytes = 64;
/// An access in a loop counts this many times.
constexpr double kLoopWeight = 8;
/// The card's order is kept unless another is this much cheaper.
constexpr double kLeastGain = 1.5;

/// Whether the instruction can tell which threads share a warp, or in which order threads run.
bool depends_on_order(const Instruction& instruction) {
  const Op op = instruction.op;
  if (op == Op::Load || op == Op::Store) return instruction.ordered;
  const bool is_harmless = op <= Op::Special || op == Op::TextureFetch || is_terminator(op);
  return !is_harmless && !is_syncthreads(instruction);
}

/// How many vector-sized pieces of memory the block's vectors touch in all.
double count_pieces(const ThreadTable& offsets, const ThreadOrder& order) {
  std::set<std::pair<uint32_t, int64_t>> pieces;
  for (uint32_t lane = 0; lane < offsets.values.size(); ++lane) {
    const uint32_t first = lane - lane % kVectorLanes;
    const uint64_t distance = static_cast<uint64_t>(offsets.values[order.thread_at(lane)]) -
                              offsets.values[order.thread_at(first)];
    pieces.emplace(first, static_cast<int64_t>(distance) / kVectorBytes);
  }
  return static_cast<double>(pieces.size());
}

}  // namespace

ThreadOrder choose_thread_order(const Kernel& kernel, const Divergence& divergence, Dim3 block) {
  if (kernel.local_bytes != 0 || kernel.unbounded_stack) return {};
  const std::vector<uint32_t> depths = loop_depths(kernel);
  std::map<const ThreadTable*, double> weights;
  for (BlockId id = 0; id < kernel.blocks.size(); ++id) {
    for (const Instruction& instruction : kernel.blocks[id].instructions) {
      if (depends_on_order(instruction) || instruction.space == Space::Local) return {};
      if (!is_access(instruction.op) || !instruction.operands[0].is_register) continue;
      if (const ThreadTable* offsets = divergence.shape(instruction.operands[0].bits).offsets)
        weights[offsets] += 1 + kLoopWeight * depths[id];
    }
  }
  // The weights and counts are whole numbers, so the order of the sum does not matter.
  const auto cost = [&](const ThreadOrder& order) {
    double total = 0;
    for (const auto& [offsets, weight] : weights) total += weight * count_pieces(*offsets, order);
    return total;
  };
  const auto threads = static_cast<uint32_t>(block.volume());
  ThreadOrder best;
  double least = cost(best) / kLeastGain;
  for (const uint32_t length : {block.x, block.x * block.y, 8U, 16U, 32U}) {
    if (length == 1 || length >= threads || threads % length != 0) continue;
    const ThreadOrder order{threads / length, length};
    if (const double total = cost(order); total < least) {
      least = total;
      best = order;
    }
  }
  return best;
}

}  // namespace softwarp::ir
