#include "engine/interpreter/register_file.h"

#include <algorithm>
#include <limits>
#include <queue>
#include <utility>

#include "ir/analysis/liveness.h"
#include "support/align.h"

namespace softwarp::engine::interpreter {
namespace {

/// Liveness follows a register through this many blocks, and no further.
constexpr size_t kMaxLiveBlocks = 256;

/// Instruction i reads its operands at point 2i and writes its results at 2i + 1, so a result may
/// take the slot of an operand: every handler reads a lane's operands before it writes its results.
struct Interval {
  uint32_t first = std::numeric_limits<uint32_t>::max();
  uint32_t last = 0;

  void include(uint32_t point) {
    first = std::min(first, point);
    last = std::max(last, point);
  }
};

// Lanes are written only while active, so each lane's liveness is all that matters.
std::vector<Interval> live_intervals(const ir::Kernel& kernel) {
  std::vector<Interval> intervals(kernel.registers.size());
  std::vector<Interval> entrances(kernel.blocks.size());  // A block's start, and the edges to it.
  std::vector<uint32_t> starts;
  uint32_t point = 0;
  for (size_t id = 0; id < kernel.blocks.size(); ++id) {
    starts.push_back(point);
    entrances[id].include(point);
    for (const ir::Instruction& instruction : kernel.blocks[id].instructions) {
      for (const ir::Value operand : instruction.operands) {
        if (operand.is_register) intervals[operand.bits].include(point);
      }
      for (const ir::Value result : instruction.results) intervals[result.bits].include(point + 1);
      point += 2;
    }
    for (const ir::BlockId next : kernel.blocks[id].successors) entrances[next].include(point - 1);
  }
  const ir::Liveness liveness =
      ir::find_liveness(kernel.blocks, intervals.size(), kernel.entry, kMaxLiveBlocks);
  for (size_t id = 0; id < kernel.blocks.size(); ++id) {
    for (const uint32_t number : liveness.live_in[id]) {
      intervals[number].include(entrances[id].first);
      intervals[number].include(entrances[id].last);
    }
  }

  // A register that lives very long keeps its slot throughout the cycles that it is used in.
  const std::vector<ir::BlockSpan> cycles = ir::outermost_cycles(kernel.blocks);
  starts.push_back(point);
  const auto cycle_at = [&](uint32_t at) {
    return cycles[std::ranges::upper_bound(starts, at) - starts.begin() - 1];
  };
  for (const uint32_t number : liveness.incomplete) {
    Interval& interval = intervals[number];
    interval = {starts[cycle_at(interval.first).first],
                starts[cycle_at(interval.last).last + 1] - 1};
  }
  return intervals;
}

/// Linear scan over the registers of one type, which go at the end of the file.
void place(ir::Type type, const ir::Kernel& kernel, const std::vector<Interval>& intervals,
           RegisterFile& file) {
  std::vector<uint32_t> numbers;
  for (uint32_t number = 0; number < intervals.size(); ++number) {
    if (kernel.registers[number].type == type &&
        intervals[number].first <= intervals[number].last) {
      numbers.push_back(number);
    }
  }
  std::ranges::sort(numbers, {}, [&](uint32_t number) { return intervals[number].first; });

  using ActiveInterval = std::pair<uint32_t, Slot>;
  std::priority_queue<ActiveInterval, std::vector<ActiveInterval>, std::greater<>> active;
  for (const uint32_t number : numbers) {
    if (!active.empty() && active.top().first < intervals[number].first) {
      file.slots[number] = active.top().second;
      active.pop();
    } else {
      file.slots[number] = file.bytes;
      file.bytes += slot_bytes(type);
    }
    active.emplace(intervals[number].last, file.slots[number]);
  }
}

}  // namespace

RegisterFile lay_out_registers(const ir::Kernel& kernel) {
  const std::vector<Interval> intervals = live_intervals(kernel);
  RegisterFile file{.slots = std::vector<Slot>(intervals.size())};
  place(ir::Type::B64, kernel, intervals, file);
  place(ir::Type::B32, kernel, intervals, file);
  file.words = file.bytes / slot_bytes(ir::Type::B32);
  place(ir::Type::Pred, kernel, intervals, file);
  file.bytes = align_up(file.bytes, 64);
  return file;
}

}  // namespace softwarp::engine::interpreter
