#include "ir/plan/thread_order.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <vector>

#include "ir/analysis/cost.h"
#include "ir/analysis/regions.h"

namespace softwarp::ir {
namespace {

constexpr size_t kMaxInstructionsPerGather = 8;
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

/// How many vector-sized pieces of memory the block's vectors touch in all. With `by_warps`, each
/// of the card's warps has a base of its own.
double count_pieces(const ThreadTable& offsets, bool by_warps, const ThreadOrder& order) {
  std::set<std::tuple<uint32_t, uint32_t, int64_t>> pieces;
  for (uint32_t lane = 0; lane < offsets.values.size(); ++lane) {
    const uint32_t first = lane - lane % kVectorLanes;
    const uint64_t distance = static_cast<uint64_t>(offsets.values[order.thread_at(lane)]) -
                              offsets.values[order.thread_at(first)];
    pieces.emplace(first, by_warps ? order.thread_at(lane) / kWarpSize : 0,
                   static_cast<int64_t>(distance) / kVectorBytes);
  }
  return static_cast<double>(pieces.size());
}

/// Whether a loop follows each thread's own data, as along a sparse matrix's row, with so little
/// arithmetic that vector code would spend its time in gathers and on lanes that have finished.
bool is_gather_bound(const Kernel& kernel, const Divergence& divergence, BlockSpan loop) {
  const auto is_data = [&](Value value) {
    return value.is_register && divergence.shape(value.bits).from_memory;
  };
  size_t instructions = 0;
  size_t gathers = 0;
  bool ends_by_data = false;
  for (BlockId id = loop.first; id <= loop.last; ++id) {
    const std::vector<Instruction>& code = kernel.blocks[id].instructions;
    instructions += code.size();
    gathers += std::ranges::count_if(
        code, [&](const Instruction& i) { return is_access(i.op) && is_data(i.operands[0]); });
    const IdSet& next = divergence[id].successors;
    ends_by_data = ends_by_data ||
                   (next.size() > 1 && next.back() > loop.last && is_data(code.back().operands[0]));
  }
  // A loop with one load is a search, and gains from having its lanes' loads in flight at once.
  return ends_by_data && gathers >= 2 && instructions <= gathers * kMaxInstructionsPerGather;
}

bool is_better_serial(const Kernel& kernel, const Divergence& divergence) {
  const std::vector<uint32_t> reads = count_reads(kernel.blocks, kernel.registers.size());
  const auto is_allowed = [&](const Instruction& i) {
    if (i.op == Op::Atomic) return i.combine <= Op::Xor && reads[i.results[0].bits] == 0;
    return !depends_on_order(i) && i.space != Space::Shared && i.space != Space::Local &&
           i.op != Op::TextureFetch && i.op != Op::BarrierSync && i.op != Op::Dispatch;
  };
  const std::vector<BlockId> latches = find_latches(kernel);
  uint32_t size = 0;
  bool has_loop = false;
  for (BlockId id = 0; id < kernel.blocks.size(); ++id) {
    size += code_size(kernel.blocks[id]);
    has_loop = has_loop || latches[id] != 0;
    if (size > kMaxFunctionSize ||
        !std::ranges::all_of(kernel.blocks[id].instructions, is_allowed) ||
        (latches[id] != 0 && !is_gather_bound(kernel, divergence, {id, latches[id]}))) {
      return false;
    }
  }
  return has_loop;
}

}  // namespace

ThreadOrder choose_thread_order(const Kernel& kernel, const Divergence& divergence, Dim3 block) {
  if (kernel.local_bytes != 0 || kernel.unbounded_stack) return {};
  if (is_better_serial(kernel, divergence)) return {.is_serial = 1};
  const std::vector<uint32_t> depths = loop_depths(kernel);
  std::map<std::pair<const ThreadTable*, bool>, double> weights;
  for (BlockId id = 0; id < kernel.blocks.size(); ++id) {
    for (const Instruction& instruction : kernel.blocks[id].instructions) {
      if (depends_on_order(instruction) || instruction.space == Space::Local) return {};
      if (!is_access(instruction.op) || !instruction.operands[0].is_register) continue;
      const Shape shape = divergence.shape(instruction.operands[0].bits);
      if (shape.offsets != nullptr)
        weights[{shape.offsets, shape.scope == Shape::Scope::Warp}] += 1 + kLoopWeight * depths[id];
    }
  }
  // The weights and counts are whole numbers, so the order of the sum does not matter.
  const auto cost = [&](const ThreadOrder& order) {
    double total = 0;
    for (const auto& [key, weight] : weights)
      total += weight * count_pieces(*key.first, key.second, order);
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
