#include "ir/analysis/strides.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "ir/analysis/regions.h"

namespace softwarp::ir {
namespace {

Stride sum(Stride a, Stride b) {
  return a && b ? Stride(static_cast<uint64_t>(*a) + *b) : std::nullopt;
}

Stride product(Stride a, Stride b) {
  if (a == 0 || b == 0) return 0;
  return a && b ? Stride(static_cast<uint64_t>(*a) * *b) : std::nullopt;
}

/// Follows the instructions of one loop, without those of the loops inside it.
class LoopStrides {
 public:
  LoopStrides(const std::vector<const Instruction*>& loop, const Divergence& divergence)
      : divergence_(divergence) {
    // Induction variables are those that end up as their own old value plus something.
    std::unordered_map<uint64_t, std::pair<uint64_t, Stride>> sums;
    for (const Instruction* instruction : loop) {
      for (const Value result : instruction->results) sums[result.bits] = {result.bits, 0};
    }
    const auto is_variant = [&](Value value) {
      return value.is_register && sums.contains(value.bits) && !divergence.invariant(value.bits);
    };
    for (const Instruction* instruction : loop) {
      const std::vector<Value>& x = instruction->operands;
      std::pair<uint64_t, Stride> value{UINT64_MAX, 0};
      if (instruction->op == Op::Move && is_variant(x[0])) value = sums[x[0].bits];
      if (instruction->op == Op::Add && is_variant(x[0]) != is_variant(x[1])) {
        const size_t side = is_variant(x[0]) ? 0 : 1;
        value = sums[x[side].bits];
        value.second = sum(value.second, constant(x[1 - side]));
      }
      for (const Value result : instruction->results) sums[result.bits] = value;
    }
    for (const auto& [number, value] : sums) {
      if (value.first == number) strides_[number] = value.second;
    }
  }

  [[nodiscard]] Stride of(Value value) const {
    const auto found = strides_.find(value.bits);
    return value.is_register && found != strides_.end() ? found->second : 0;
  }

  void follow(const Instruction& instruction) {
    using enum Op;
    const std::vector<Value>& x = instruction.operands;
    const auto scaled = [&] {
      return sum(product(of(x[0]), constant(x[1])), product(of(x[1]), constant(x[0])));
    };
    Stride stride = 0;
    switch (instruction.op) {
      case Move:
      case ZeroExtend:
      case SignExtend:
      case LowWord: stride = of(x[0]); break;
      case Add: stride = sum(of(x[0]), of(x[1])); break;
      case Sub: stride = sum(of(x[0]), product(of(x[1]), -1)); break;
      case Mul:
      case MulWideU:
      case MulWideS: stride = scaled(); break;
      case Mad: stride = sum(scaled(), of(x[2])); break;
      case Shl: stride = product(of(x[0]), 1ULL << (constant(x[1]).value_or(0) & 63)); break;
      default: break;
    }
    for (const Value result : instruction.results) strides_[result.bits] = stride;
  }

 private:
  [[nodiscard]] Stride constant(Value value) const {
    const auto bits =
        (value.is_register ? divergence_.shape(value.bits) : Shape::of(value)).constant();
    return bits ? Stride(as_number(value.type, *bits)) : std::nullopt;
  }

  const Divergence& divergence_;
  std::unordered_map<uint64_t, Stride> strides_;
};

}  // namespace

Strides find_strides(const Kernel& kernel, const Divergence& divergence) {
  const std::vector<BlockId> latches = find_latches(kernel);
  Strides strides;
  for (BlockId header = 0; header < latches.size(); ++header) {
    if (latches[header] == 0 || !divergence[header].reached) continue;
    std::vector<const Instruction*> loop;
    for (BlockId id = header; id <= latches[header]; ++id) {
      if (id != header && latches[id] != 0) id = latches[id];
      if (!divergence[id].reached) continue;
      for (const Instruction& instruction : kernel.blocks[id].instructions)
        loop.push_back(&instruction);
    }
    LoopStrides known(loop, divergence);
    for (const Instruction* instruction : loop) {
      if (is_access(instruction->op) && !is_windowed(instruction->space)) {
        if (const Stride stride = known.of(instruction->operands[0]); stride != 0)
          strides[instruction] = stride;
      }
      known.follow(*instruction);
    }
  }
  return strides;
}

}  // namespace softwarp::ir
