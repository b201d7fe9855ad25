#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <utility>

#include "ir/analysis/components.h"
#include "ir/analysis/liveness.h"
#include "ir/builder.h"
#include "ir/passes/passes.h"

// A call becomes moves of the arguments and of the call site's number into registers that all
// functions share, and a jump. A return dispatches on that number. So lanes at different depths of
// different calls need nothing from the engine beyond ordinary divergence.

namespace softwarp::ir {
namespace {

class Linker {
 public:
  Linker(std::vector<Function> functions, Value stack_pointer, Kernel& kernel)
      : functions_(std::move(functions)),
        stack_pointer_(stack_pointer),
        kernel_(kernel),
        call_site_(kernel.registers.add(Type::B64)),
        calls_(functions_.size()),
        linkages_(functions_.size()) {
    for (const Function& function : functions_) index_.emplace(function.address, index_.size());
    for (uint32_t f = 0; f < functions_.size(); ++f) {
      for (const Block& block : functions_[f].blocks) {
        if (block.instructions.back().op != Op::Call) continue;
        for (const uint64_t callee : block.cases) calls_[f].push_back(index_.at(callee));
      }
    }
  }

  void run() {
    const auto components = strong_components(calls_, 0);
    std::vector<uint32_t> layout;
    BlockId next = 0;
    for (const auto& component : std::views::reverse(components)) {
      uint32_t largest_save = 0;
      for (const uint32_t f : component) {
        if (f != 0) receive_arguments(f);
        if (is_cyclic(calls_, component)) {
          largest_save = std::max(largest_save, save_across_recursion(f, component));
          kernel_.unbounded_stack = true;
        }
        kernel_.local_bytes += functions_[f].frame_bytes + largest_save;
        linkages_[f].first_block = next;
        next += static_cast<BlockId>(functions_[f].blocks.size());
        layout.push_back(f);
      }
    }
    for (const uint32_t f : layout) replace_calls(f);
    for (const uint32_t f : layout) replace_returns(f);
    for (const uint32_t f : layout) {
      std::ranges::move(functions_[f].blocks, std::back_inserter(kernel_.blocks));
    }
    kernel_.entry = linkages_[0].first_block;
  }

 private:
  struct Linkage {
    BlockId first_block = 0;
    Value caller;  ///< The register that holds the call site to return to.
    std::vector<BlockId> continuations;
  };

  /// The shared register for the `index`th word of arguments or results.
  Value argument_register(size_t index) {
    while (argument_registers_.size() <= index)
      argument_registers_.push_back(kernel_.registers.add(Type::B32));
    return argument_registers_[index];
  }

  /// Runs `emit` with a builder whose output goes before `position` in a block.
  template <class Emit>
  void insert(Block& block, size_t position, Emit emit) {
    Function scratch;
    Builder builder(scratch, kernel_.registers);
    builder.set_line(block.instructions[position].line,
                     block.instructions[position].source_location);
    emit(builder);
    const std::vector<Instruction>& added = scratch.blocks[0].instructions;
    block.instructions.insert(block.instructions.begin() + static_cast<ptrdiff_t>(position),
                              added.begin(), added.end());
  }

  template <class Emit>
  void insert_before_terminator(Block& block, Emit emit) {
    insert(block, block.instructions.size() - 1, emit);
  }

  void send(Builder& builder, std::span<const Value> words) {
    for (size_t i = 0; i < words.size(); ++i) {
      builder.assign(builder.term(argument_register(i)), builder.term(words[i]));
    }
  }

  void receive(Builder& builder, std::span<const Value> words) {
    for (size_t i = 0; i < words.size(); ++i) {
      builder.assign(builder.term(words[i]), builder.term(argument_register(i)));
    }
  }

  void receive_arguments(uint32_t f) {
    Function& function = functions_[f];
    linkages_[f].caller = kernel_.registers.add(Type::B64);
    insert(function.blocks[0], 0, [&](Builder& builder) {
      builder.assign(builder.term(linkages_[f].caller), builder.term(call_site_));
      receive(builder, function.parameters);
    });
  }

  /// Pushes the live registers around each call that may re-enter `f`. Returns the most it pushes.
  uint32_t save_across_recursion(uint32_t f, const std::vector<uint32_t>& component) {
    std::vector<Block>& blocks = functions_[f].blocks;
    std::vector<std::vector<Value>> live(blocks.size(), {linkages_[f].caller});
    const Liveness liveness = find_liveness(blocks, kernel_.registers.size(), 0);
    for (BlockId id = 0; id < blocks.size(); ++id) {
      for (const uint32_t number : liveness.live_in[id]) {
        if (number != stack_pointer_.bits) live[id].push_back(kernel_.registers[number]);
      }
    }

    uint32_t largest = 0;
    for (Block& block : blocks) {
      const Instruction call = block.instructions.back();
      const auto reenters = [&](uint64_t callee) {
        return std::ranges::count(component, index_.at(callee)) != 0;
      };
      if (call.op != Op::Call || std::ranges::none_of(block.cases, reenters)) continue;
      std::vector<Value>& saved = live[block.successors[0]];
      std::erase_if(saved, [&](Value v) { return std::ranges::count(call.results, v) != 0; });
      const auto bytes = static_cast<uint32_t>((saved.size() + 1) / 2 * 16);
      largest = std::max(largest, bytes);
      insert_before_terminator(block, [&](Builder& builder) { push(builder, saved, bytes); });
      insert(blocks[block.successors[0]], 0, [&](Builder& builder) { pop(builder, saved, bytes); });
    }
    return largest;
  }

  void push(Builder& builder, const std::vector<Value>& values, uint32_t bytes) const {
    const Term top = builder.term(stack_pointer_);
    int64_t offset = 0;
    for (const Value value : values) {
      const Term term = builder.term(value);
      builder.store(Space::Local, top, offset,
                    value.type == Type::Pred ? select(term, 1, 0) : term);
      offset += 8;
    }
    builder.assign(top, top + bytes);
  }

  void pop(Builder& builder, const std::vector<Value>& values, uint32_t bytes) const {
    const Term top = builder.term(stack_pointer_);
    builder.assign(top, top - bytes);
    int64_t offset = 0;
    for (const Value value : values) {
      const bool is_pred = value.type == Type::Pred;
      const Term word = builder.load(Space::Local, top, offset, is_pred ? Type::B32 : value.type);
      builder.assign(builder.term(value), is_pred ? not_equal(word, 0) : word);
      offset += 8;
    }
  }

  /// Also renumbers the function's edges for the joined graph.
  void replace_calls(uint32_t f) {
    std::vector<Block>& blocks = functions_[f].blocks;
    for (Block& block : blocks) {
      for (BlockId& successor : block.successors) successor += linkages_[f].first_block;
      if (block.instructions.back().op != Op::Call) continue;

      const Instruction call = block.instructions.back();
      const BlockId continuation = block.successors[0];
      insert_before_terminator(block, [&](Builder& builder) {
        send(builder, std::span(call.operands).subspan(1));
        builder.assign(builder.term(call_site_), continuation);
      });
      insert(blocks[continuation - linkages_[f].first_block], 0,
             [&](Builder& builder) { receive(builder, call.results); });

      block.instructions.back() = {.op = Op::Dispatch,
                                   .operands = {call.operands[0]},
                                   .line = call.line,
                                   .source_location = call.source_location};
      block.successors.clear();
      for (const uint64_t callee : block.cases) {
        Linkage& linkage = linkages_[index_.at(callee)];
        block.successors.push_back(linkage.first_block);
        linkage.continuations.push_back(continuation);
      }
    }
  }

  void replace_returns(uint32_t f) {
    const Linkage& linkage = linkages_[f];
    for (Block& block : functions_[f].blocks) {
      if (block.instructions.back().op != Op::Return) continue;
      const Instruction ret = block.instructions.back();
      insert_before_terminator(block, [&](Builder& builder) { send(builder, ret.operands); });
      block.instructions.back() = {
          .op = Op::Dispatch, .operands = {linkage.caller}, .line = ret.line};
      block.successors = linkage.continuations;
      block.cases.assign(linkage.continuations.begin(), linkage.continuations.end());
    }
  }

  std::vector<Function> functions_;
  Value stack_pointer_;
  Kernel& kernel_;
  Value call_site_;
  std::vector<Value> argument_registers_;
  std::unordered_map<uint64_t, uint32_t> index_;
  Graph calls_;
  std::vector<Linkage> linkages_;
};

}  // namespace

void link(std::vector<Function> functions, Value stack_pointer, Kernel& kernel) {
  Linker(std::move(functions), stack_pointer, kernel).run();
}

}  // namespace softwarp::ir
