#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <vector>

#include "ir/analysis/shape.h"
#include "ir/kernel.h"
#include "ir/lane_op.h"

namespace softwarp::ir {

/// Some threads' values, by thread.
using ThreadValues = std::map<uint32_t, uint64_t>;

/// Whether the values are as a shape says. A guess claims nothing.
inline bool describes(const Shape& shape, const ThreadValues& values) {
  std::map<uint32_t, uint64_t> bases;
  return shape.is_guessed() || std::ranges::all_of(values, [&](const auto& entry) {
           const auto [thread, value] = entry;
           const uint64_t base =
               (value - offset_at(shape.offsets, thread)) & low_mask(bits_of(shape.type()));
           const uint32_t group = shape.scope == Shape::Scope::Warp ? thread / kWarpSize : 0;
           return shape.range.includes(base) && shape.values().includes(value) &&
                  (shape.varies() || bases.try_emplace(group, base).first->second == base) &&
                  (shape.scope != Shape::Scope::Constant || shape.at(thread) == value);
         });
}

inline uint64_t special_value(SpecialRegister which, Dim3 block, uint32_t block_x,
                              uint32_t thread) {
  using enum SpecialRegister;
  switch (which) {
    case ThreadX: return thread % block.x;
    case ThreadY: return thread / block.x % block.y;
    case ThreadZ: return thread / block.x / block.y;
    case BlockSizeX: return block.x;
    case Lane: return thread % kWarpSize;
    case Warp: return thread / kWarpSize;
    default: return block_x;
  }
}

/// Runs one thread block of a RandomKernel. The threads at the earliest basic block go next.
class Simulation {
 public:
  static constexpr BlockId kExited = UINT32_MAX;

  Simulation(const Kernel& kernel, Dim3 block, uint32_t block_x)
      : places(block.volume(), kernel.entry),
        stored(places.size()),
        kernel_(kernel),
        block_(block),
        block_x_(block_x),
        registers_(places.size(), std::vector<uint64_t>(kernel.registers.size())) {}

  [[nodiscard]] BlockId next() const { return std::ranges::min(places); }

  /// Runs the next basic block, and returns each of its results.
  std::vector<ThreadValues> step() {
    const BlockId id = next();
    std::vector<ThreadValues> results;
    for (uint32_t thread = 0; thread < places.size(); ++thread) {
      if (places[thread] != id) continue;
      size_t count = 0;
      for (const Instruction& instruction : kernel_.blocks[id].instructions) {
        execute(instruction, thread);
        if (instruction.results.empty()) continue;
        if (count == results.size()) results.emplace_back();
        results[count++][thread] = read(instruction.results[0], thread);
      }
    }
    return results;
  }

  [[nodiscard]] uint64_t read(Value value, uint32_t thread) const {
    return value.is_register ? registers_[thread][value.bits] : value.bits;
  }

  std::vector<BlockId> places;                ///< By thread.
  std::vector<std::vector<uint64_t>> stored;  ///< By thread, in order.

 private:
  void execute(const Instruction& instruction, uint32_t thread) {
    const Op op = instruction.op;
    std::array<uint64_t, 3> x{};
    std::ranges::transform(instruction.operands, x.begin(),
                           [&](Value operand) { return read(operand, thread); });
    if (is_pure(op)) {
      registers_[thread][instruction.results[0].bits] =
          is_lane_op(op) ? lane_op_info(op, instruction.operands[0].type).evaluate(x[0], x[1], x[2])
                         : special_value(static_cast<SpecialRegister>(instruction.immediate),
                                         block_, block_x_, thread);
    } else if (op == Op::Store) {
      stored[thread].push_back(x[1]);
    } else if (is_terminator(op)) {
      BlockId& place = places[thread];
      if (op != Op::Exit)
        place = kernel_.blocks[place].successors[op == Op::Branch && x[0] == 0 ? 1 : 0];
      if (op == Op::Exit || kernel_.blocks[place].instructions[0].op == Op::Exit) place = kExited;
    }
  }

  const Kernel& kernel_;
  Dim3 block_;
  uint32_t block_x_;
  std::vector<std::vector<uint64_t>> registers_;
};

}  // namespace softwarp::ir
