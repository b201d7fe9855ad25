#include <algorithm>
#include <unordered_map>
#include <utility>

#include "ir/analysis/liveness.h"
#include "ir/passes/passes.h"

namespace softwarp::ir {
namespace {

/// Rewrites one block's instructions.
class FmaContraction {
 public:
  FmaContraction(Registers& registers, const std::vector<uint32_t>& reads)
      : registers_(registers), reads_(reads) {}

  std::vector<Instruction> run(std::vector<Instruction> instructions) {
    for (Instruction& instruction : instructions) {
      if (instruction.fusible && instruction.op != Op::FloatMul) fuse(instruction);
      for (const Value result : instruction.results) written_at_[result.bits] = done_.size();
      done_.push_back(std::move(instruction));
    }
    return std::move(done_);
  }

 private:
  /// The multiplication that defines `term`, if `sum` is its only user and neither of its operands
  /// has been overwritten since.
  [[nodiscard]] const Instruction* product_in(Value term, const Instruction& sum) const {
    if (!term.is_register || reads_[term.bits] != 1) return nullptr;
    const auto written = written_at_.find(term.bits);
    if (written == written_at_.end()) return nullptr;
    const Instruction& product = done_[written->second];
    if (product.op != Op::FloatMul || !product.fusible || product.flush != sum.flush)
      return nullptr;
    const bool overwritten = std::ranges::any_of(product.operands, [&](Value factor) {
      const auto latest = factor.is_register ? written_at_.find(factor.bits) : written_at_.end();
      return latest != written_at_.end() && latest->second >= written->second;
    });
    return overwritten ? nullptr : &product;
  }

  Value negated(Value value, const Instruction& sum) {
    const uint64_t sign = uint64_t{1} << (value.type == Type::B64 ? 63 : 31);
    if (!value.is_register) return Value::constant(value.type, value.bits ^ sign);
    const Value result = registers_.add(value.type);
    done_.push_back({.op = Op::Xor,
                     .operands = {value, Value::constant(value.type, sign)},
                     .results = {result},
                     .line = sum.line,
                     .source_location = sum.source_location});
    return result;
  }

  void fuse(Instruction& sum) {
    for (const size_t side : {0, 1}) {
      const Instruction* product = product_in(sum.operands[side], sum);
      if (product == nullptr) continue;
      std::vector operands{product->operands[0], product->operands[1], sum.operands[1 - side]};
      if (sum.op == Op::FloatSub) {
        Value& subtracted = operands[side == 0 ? 2 : 1];
        subtracted = negated(subtracted, sum);
      }
      sum.op = Op::Fma;
      sum.operands = std::move(operands);
      return;
    }
  }

  Registers& registers_;
  const std::vector<uint32_t>& reads_;
  std::vector<Instruction> done_;
  std::unordered_map<uint64_t, size_t> written_at_;  ///< For each register, an index into done_.
};

}  // namespace

void contract_fma(Kernel& kernel) {
  const std::vector<uint32_t> reads = count_reads(kernel.blocks, kernel.registers.size());
  for (Block& block : kernel.blocks) {
    if (std::ranges::none_of(block.instructions, &Instruction::fusible)) continue;
    block.instructions = FmaContraction(kernel.registers, reads).run(std::move(block.instructions));
  }
}

}  // namespace softwarp::ir
