#include "ir/analysis/parameters.h"

#include <algorithm>
#include <map>
#include <utility>

#include "ir/analysis/liveness.h"
#include "ir/lane_op.h"

namespace softwarp::ir {
namespace {

constexpr int64_t kMaxPitch = int64_t{1} << 26;
constexpr int64_t kMaxTripCount = 32;

bool is_integer_op(const Instruction& instruction) {
  return is_lane_op(instruction.op) &&
         !lane_op_info(instruction.op, instruction.operands[0].type).uses_floats;
}

bool scales(Op op) {
  using enum Op;
  constexpr std::array kOps{Mul, Mad, MulWideU, MulWideS, DivU, DivS, Shl, ShrU, ShrS, And};
  return std::ranges::count(kOps, op) != 0;
}

/// Flow-insensitive data dependences between registers, through integer arithmetic.
class Dependences {
 public:
  explicit Dependences(const Kernel& kernel)
      : inputs_(kernel.registers.size()), users_(kernel.registers.size()) {
    for (const Block& block : kernel.blocks) {
      for (const Instruction& instruction : block.instructions) {
        if (!is_integer_op(instruction)) continue;
        for (const Value operand : instruction.operands) {
          if (!operand.is_register) continue;
          inputs_[instruction.results[0].bits].push_back(operand.bits);
          users_[operand.bits].push_back(instruction.results[0].bits);
        }
      }
    }
  }

  [[nodiscard]] std::vector<bool> after(IdSet roots) const {
    return close(users_, std::move(roots));
  }
  [[nodiscard]] std::vector<bool> before(IdSet roots) const {
    return close(inputs_, std::move(roots));
  }

 private:
  static std::vector<bool> close(const std::vector<IdSet>& edges, IdSet pending) {
    std::vector<bool> found(edges.size());
    while (!pending.empty()) {
      const uint32_t number = pending.back();
      pending.pop_back();
      if (found[number]) continue;
      found[number] = true;
      pending.insert(pending.end(), edges[number].begin(), edges[number].end());
    }
    return found;
  }

  std::vector<IdSet> inputs_;
  std::vector<IdSet> users_;
};

template <class Visit>
void for_each_instruction(const Kernel& kernel, Visit visit) {
  for (const Block& block : kernel.blocks) std::ranges::for_each(block.instructions, visit);
}

void add_register(IdSet& set, Value value) {
  if (value.is_register) set.push_back(value.bits);
}

}  // namespace

std::vector<ParameterUse> find_shaping_parameters(const Kernel& kernel) {
  IdSet thread_ids;
  IdSet data;
  IdSet addresses;
  for_each_instruction(kernel, [&](const Instruction& instruction) {
    const Op op = instruction.op;
    if (is_access(op)) add_register(addresses, instruction.operands[0]);
    if (op == Op::Special) {
      const auto which = static_cast<SpecialRegister>(instruction.immediate);
      if (which <= SpecialRegister::ThreadZ || which == SpecialRegister::Lane)
        add_register(thread_ids, instruction.results[0]);
    } else if (!is_integer_op(instruction) && instruction.space != Space::Param) {
      for (const Value result : instruction.results) add_register(data, result);
    }
  });
  const Dependences dependences(kernel);
  const std::vector<bool> per_thread = dependences.after(thread_ids);
  const std::vector<bool> from_data = dependences.after(data);
  const std::vector<bool> in_address = dependences.before(addresses);
  const auto is_index = [&](Value v) {
    return v.is_register && per_thread[v.bits] && !from_data[v.bits];
  };
  const auto is_uniform = [&](Value v) {
    return v.is_register && !per_thread[v.bits] && !from_data[v.bits];
  };

  IdSet factors;
  for_each_instruction(kernel, [&](const Instruction& instruction) {
    if (!scales(instruction.op) || !in_address[instruction.results[0].bits]) return;
    for (const size_t side : {0, 1}) {
      if (is_index(instruction.operands[side]) && is_uniform(instruction.operands[1 - side]))
        add_register(factors, instruction.operands[1 - side]);
    }
  });
  // A loop's condition is a branch to its latch.
  IdSet conditions;
  for (BlockId id = 0; id < kernel.blocks.size(); ++id) {
    const Instruction& terminator = kernel.blocks[id].instructions.back();
    const auto is_latch = [&](BlockId next) {
      const Block& block = kernel.blocks[next];
      return block.instructions.back().op == Op::Jump && block.successors[0] <= id;
    };
    if (terminator.op == Op::Branch && is_uniform(terminator.operands[0]) &&
        std::ranges::any_of(kernel.blocks[id].successors, is_latch)) {
      add_register(conditions, terminator.operands[0]);
    }
  }
  const std::vector<bool> is_pitch = dependences.before(factors);
  const std::vector<bool> is_bound = dependences.before(conditions);

  std::map<std::pair<uint32_t, uint32_t>, int64_t> limits;
  for_each_instruction(kernel, [&](const Instruction& load) {
    if (load.op != Op::Load || load.space != Space::Param || load.operands[0].is_register) return;
    auto offset = static_cast<uint32_t>(load.operands[0].bits + load.immediate);
    for (const Value result : load.results) {
      if (is_pitch[result.bits] || is_bound[result.bits]) {
        int64_t& limit = limits[{offset, load.element_bytes}];
        limit = std::max(limit, is_pitch[result.bits] ? kMaxPitch : kMaxTripCount);
      }
      offset += load.element_bytes;
    }
  });
  std::vector<ParameterUse> uses;
  uses.reserve(limits.size());
  for (const auto& [place, limit] : limits) uses.push_back({place.first, place.second, limit});
  return uses;
}

}  // namespace softwarp::ir
