#include <utility>

#include "ir/analysis/liveness.h"
#include "ir/passes/passes.h"

namespace softwarp::ir {
namespace {

/// Union-find over the writes of registers, and their values on entry to blocks.
class Webs {
 public:
  uint32_t add(uint32_t original) {
    parents_.push_back(static_cast<uint32_t>(parents_.size()));
    originals_.push_back(original);
    return parents_.back();
  }
  uint32_t find(uint32_t web) {
    while (parents_[web] != web) web = parents_[web] = parents_[parents_[web]];
    return web;
  }
  void merge(uint32_t a, uint32_t b) { parents_[find(b)] = find(a); }
  [[nodiscard]] uint32_t original(uint32_t web) const { return originals_[web]; }
  [[nodiscard]] uint32_t size() const { return static_cast<uint32_t>(parents_.size()); }

 private:
  std::vector<uint32_t> parents_;
  std::vector<uint32_t> originals_;
};

}  // namespace

std::vector<uint32_t> rename_registers(Kernel& kernel) {
  constexpr uint32_t kNone = UINT32_MAX;
  const size_t count = kernel.registers.size();
  const std::vector<IdSet> live_in = find_liveness(kernel.blocks, count, kernel.entry).live_in;
  Webs webs;
  std::vector<uint32_t> first_web;
  for (const IdSet& numbers : live_in) {
    first_web.push_back(webs.size());
    for (const uint32_t number : numbers) webs.add(number);
  }

  std::vector<uint32_t> current(count);
  std::vector<BlockId> valid_in(count, kNone);
  for (BlockId id = 0; id < kernel.blocks.size(); ++id) {
    const auto set = [&](uint64_t number, uint32_t web) {
      valid_in[number] = id;
      return current[number] = web;
    };
    for (uint32_t i = 0; i < live_in[id].size(); ++i) set(live_in[id][i], first_web[id] + i);
    for (Instruction& instruction : kernel.blocks[id].instructions) {
      for (Value& operand : instruction.operands) {
        if (!operand.is_register) continue;
        operand.bits =
            valid_in[operand.bits] == id ? current[operand.bits] : webs.add(operand.bits);
      }
      for (Value& result : instruction.results)
        result.bits = set(result.bits, webs.add(result.bits));
    }
    for (const BlockId next : kernel.blocks[id].successors) {
      for (uint32_t i = 0; i < live_in[next].size(); ++i) {
        const uint32_t number = live_in[next][i];
        if (valid_in[number] == id) webs.merge(current[number], first_web[next] + i);
      }
    }
  }

  Registers registers;
  std::vector<uint32_t> originals;
  std::vector<uint32_t> numbers(webs.size(), kNone);
  const auto rename = [&](Value& value) {
    if (!value.is_register) return;
    const uint32_t web = webs.find(value.bits);
    if (numbers[web] == kNone) {
      numbers[web] = registers.add(value.type).bits;
      originals.push_back(webs.original(web));
    }
    value.bits = numbers[web];
  };
  for (Block& block : kernel.blocks) {
    for (Instruction& instruction : block.instructions) {
      for (Value& operand : instruction.operands) rename(operand);
      for (Value& result : instruction.results) rename(result);
    }
  }
  kernel.registers = std::move(registers);
  return originals;
}

}  // namespace softwarp::ir
