#include "ir/plan/lockstep.h"

#include <algorithm>
#include <cstdlib>
#include <span>
#include <unordered_map>

#include "ir/analysis/regions.h"

namespace softwarp::ir {
namespace {

/// Hardware prefetchers follow strides up to about this.
constexpr double kFarBytes = 2048;
/// What an unknown step or factor, such as a pitch, is taken for.
constexpr double kUnknown = 1024;

/// Estimates how far each register moves in one iteration of a loop.
class Strides {
 public:
  Strides(std::span<const Block> loop, const Divergence& divergence) : divergence_(divergence) {
    // The first pass finds what each iteration adds to a register's own old value.
    std::unordered_map<uint64_t, std::pair<uint64_t, double>> sums;
    for_each_instruction(loop, [&](const Instruction& instruction) {
      for (const Value result : instruction.results) sums[result.bits] = {result.bits, 0};
    });
    const auto is_variant = [&](Value value) { return value.is_register && sums.contains(value.bits); };
    for_each_instruction(loop, [&](const Instruction& instruction) {
      const std::vector<Value>& x = instruction.operands;
      const bool adds = instruction.op == Op::Add && is_variant(x[0]) != is_variant(x[1]);
      for (const Value result : instruction.results) {
        std::pair<uint64_t, double> sum{UINT64_MAX, 0};
        if (instruction.op == Op::Move && is_variant(x[0])) sum = sums[x[0].bits];
        if (adds) {
          const size_t side = is_variant(x[0]) ? 0 : 1;
          sum = sums[x[side].bits];
          sum.second += magnitude(x[1 - side]) * (result.type == Type::B64 && !constant(x[1 - side]) ? 4 : 1);
        }
        sums[result.bits] = sum;
      }
    });
    for (const auto& [number, sum] : sums) {
      if (sum.first == number) strides_[number] = sum.second;
    }
  }

  template <class Visit>
  static void for_each_instruction(std::span<const Block> loop, Visit visit) {
    for (const Block& block : loop) std::ranges::for_each(block.instructions, visit);
  }

  [[nodiscard]] double of(Value value) const {
    const auto found = strides_.find(value.bits);
    return value.is_register && found != strides_.end() ? found->second : 0;
  }

  /// Takes each instruction of the loop in turn.
  void follow(const Instruction& instruction) {
    using enum Op;
    const std::vector<Value>& x = instruction.operands;
    const auto product = [&] { return of(x[0]) * magnitude(x[1]) + of(x[1]) * magnitude(x[0]); };
    double stride = 0;
    switch (instruction.op) {
      case Move:
      case ZeroExtend:
      case SignExtend:
      case LowWord: stride = of(x[0]); break;
      case Add:
      case Sub: stride = of(x[0]) + of(x[1]); break;
      case Mul:
      case MulWideU:
      case MulWideS: stride = product(); break;
      case Mad: stride = product() + of(x[2]); break;
      case Shl: stride = of(x[0]) * static_cast<double>(1ULL << constant(x[1]).value_or(0) % 64); break;
      default: break;
    }
    for (const Value result : instruction.results) strides_[result.bits] = stride;
  }

 private:
  [[nodiscard]] std::optional<uint64_t> constant(Value value) const {
    return (value.is_register ? divergence_.shape(value.bits) : Shape::of(value)).constant();
  }
  [[nodiscard]] double magnitude(Value value) const {
    const std::optional<uint64_t> known = constant(value);
    return known ? std::abs(static_cast<double>(as_number(value.type, *known))) : kUnknown;
  }

  const Divergence& divergence_;
  std::unordered_map<uint64_t, double> strides_;
};

bool jumps_far(std::span<const Block> loop, const Divergence& divergence) {
  Strides strides(loop, divergence);
  bool is_far = false;
  bool keeps_order = false;
  Strides::for_each_instruction(loop, [&](const Instruction& instruction) {
    // The order of atomics can be seen, so it stays that of the interpreter.
    keeps_order = keeps_order || instruction.op == Op::Atomic || (instruction.op >= Op::BarrierSync && !is_terminator(instruction.op));
    if (is_access(instruction.op) && !is_windowed(instruction.space))
      is_far = is_far || strides.of(instruction.operands[0]) > kFarBytes;
    strides.follow(instruction);
  });
  return is_far && !keeps_order;
}

}  // namespace

IdSet find_lockstep_latches(const Kernel& kernel, const Divergence& divergence, uint32_t warps) {
  const std::vector<BlockId> latches = find_latches(kernel);
  IdSet chosen;
  for (BlockId id = 0; id < latches.size() && warps > 1; ++id) {
    if (latches[id] == 0 || !divergence[id].reached) continue;
    const std::span loop = std::span(kernel.blocks).subspan(id, latches[id] + 1 - id);
    if (jumps_far(loop, divergence)) chosen = union_of(chosen, {latches[id]});
  }
  return chosen;
}

}  // namespace softwarp::ir
