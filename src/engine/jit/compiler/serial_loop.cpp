#include "engine/jit/compiler/serial_loop.h"

#include <map>
#include <span>
#include <tuple>

#include "engine/jit/compiler/addressing.h"
#include "engine/jit/compiler/arithmetic.h"

namespace softwarp::engine::jit {
namespace {

using ir::BlockId;
using ir::Op;

/// One lane's run through the loop. To the rest of the code generator its values are uniform.
class LaneRun {
 public:
  LaneRun(Context& context, const ir::Divergence& divergence, BasicBlock* vector_form)
      : c_(context),
        b_(context.b),
        divergence_(divergence),
        vector_form_(vector_form),
        before_(b_.GetInsertBlock()),
        misaligned_(c_.variable(b_.getInt64Ty())) {
    b_.CreateStore(b_.getInt64(0), misaligned_);
  }

  /// After all lanes have run.
  void check_alignment() { c_.expect(b_.CreateIsNull(c_.get(misaligned_)), vector_form_); }

  llvm::AllocaInst* variable(uint32_t number) {
    llvm::AllocaInst*& known = variables_[number];
    if (known == nullptr)
      known = c_.variable(c_.scalar_type(c_.request.kernel.registers[number].type));
    return known;
  }

  void emit(const ir::SerialLoop& loop, BasicBlock* abandoned) {
    std::map<BlockId, BasicBlock*> labels{{loop.exit, c_.new_block()}};
    for (BlockId id = loop.first; id <= loop.last; ++id) labels[id] = c_.new_block();
    b_.CreateBr(labels[loop.first]);
    for (BlockId id = loop.first; id <= loop.last; ++id) {
      b_.SetInsertPoint(labels[id]);

      const ir::Block& block = c_.request.kernel.blocks[id];
      for (std::span rest = block.instructions; !rest.empty(); rest = rest.subspan(1)) {
        const ir::Instruction& instruction = rest.front();
        if (instruction.op == Op::Jump) {
          if (block.successors[0] <= id) c_.leave_if_failed(abandoned);
          b_.CreateBr(labels[block.successors[0]]);
        } else if (instruction.op == Op::Branch) {
          b_.CreateCondBr(read(instruction.operands[0]).word[0], labels[block.successors[0]],
                          labels[block.successors[1]]);
        } else if (instruction.op == Op::Load) {
          emit_load(rest);
        } else {
          emit_arithmetic(instruction);
        }
      }
    }
    b_.SetInsertPoint(labels[loop.exit]);
  }

 private:
  [[nodiscard]] ir::Shape shape_of(ir::Value value) const {
    ir::Shape shape = ir::Shape::uniform(value.type);
    shape.nan = divergence_.shape(value.bits).nan;
    return shape;
  }

  Lanes read(ir::Value value) {
    if (!value.is_register) return from_constant(c_, value);
    return from_whole(c_, shape_of(value), c_.get(variable(value.bits)));
  }

  void write(ir::Value target, const Lanes& value) {
    b_.CreateStore(whole_of(c_, convert(c_, value, shape_of(target))), variable(target.bits));
  }

  /// Leaves for the vector form, which knows how to do it.
  void give_up() { c_.expect(b_.getFalse(), vector_form_); }

  void emit_arithmetic(const ir::Instruction& instruction) {
    llvm::SmallVector<Lanes, 3> operands;
    llvm::SmallVector<ir::Shape, 3> shapes;
    for (const ir::Value operand : instruction.operands)
      shapes.push_back(operands.emplace_back(read(operand)).shape);
    const auto result =
        emit_lane_op(c_, instruction, operands, c_.rules.apply(instruction, shapes));
    if (!result) return give_up();
    write(instruction.results[0], *result);
    for (const ir::Value operand : instruction.operands) {
      if (instruction.op == Op::Add && operand.is_register &&
          divergence_.shape(operand.bits).is_uniform())
        roots_[instruction.results[0].bits] = operand.bits;
    }
  }

  /// Loads that add to one uniform pointer share their bounds, which then fit in registers.
  Bounds find_bounds(const ir::Instruction& load, const AccessGroup& group) {
    const auto site = c_.site_of.find(&load);
    if (site == c_.site_of.end()) return {b_.getInt64(0), b_.getInt64(0)};
    const auto root = roots_.find(load.operands[0].bits);
    const uint64_t pointer = root != roots_.end() ? root->second : load.operands[0].bits;
    const auto [entry, is_new] =
        bounds_.try_emplace({pointer, group.lowest, group.highest, group.bytes});
    if (is_new) {  // Sites do not change in here.
      const llvm::IRBuilder<>::InsertPointGuard guard(b_);
      b_.SetInsertPoint(before_->getTerminator());
      entry->second = bounds_of(c_, site->second, group);
    }
    return entry->second;
  }

  void check(std::span<const ir::Instruction> rest) {
    const auto [group, members] = find_group(rest);
    const Bounds bounds = find_bounds(rest.front(), group);
    Value* offset = b_.CreateSub(whole_of(c_, read(rest.front().operands[0])), bounds.begin);
    c_.expect(b_.CreateICmpULT(offset, bounds.limit), vector_form_);
    // A misaligned read does no harm until its result is used.
    Value* strays = b_.CreateOr(offset, b_.CreateAdd(bounds.begin, b_.getInt64(group.lowest)));
    b_.CreateStore(b_.CreateOr(c_.get(misaligned_), b_.CreateAnd(strays, group.bytes - 1)),
                   misaligned_);
    Value* pointer = c_.at(b_.CreateIntToPtr(bounds.begin, b_.getPtrTy()), offset);
    for (const ir::Instruction* member : members) checked_[member] = pointer;
  }

  void emit_load(std::span<const ir::Instruction> rest) {
    const ir::Instruction& load = rest.front();
    if (!checked_.contains(&load)) check(rest);
    Value* pointer = c_.at(checked_[&load], load.immediate);
    for (const ir::Value result : load.results) {
      Value* element = c_.load(b_.getIntNTy(load.element_bytes * 8), pointer, load.space);
      write(result, from_whole(c_, ir::Shape::uniform(result.type),
                               b_.CreateZExt(element, c_.scalar_type(result.type))));
      pointer = c_.at(pointer, load.element_bytes);
    }
  }

  Context& c_;
  llvm::IRBuilder<>& b_;
  const ir::Divergence& divergence_;
  BasicBlock* vector_form_;
  BasicBlock* before_;  ///< The loop over lanes.
  llvm::AllocaInst* misaligned_;
  std::map<uint32_t, llvm::AllocaInst*> variables_;
  std::map<uint64_t, uint64_t> roots_;  ///< For a sum, the uniform register in it.
  std::map<std::tuple<uint64_t, int64_t, int64_t, uint32_t>, Bounds> bounds_;
  std::map<const ir::Instruction*, Value*> checked_;
};

}  // namespace

void emit_serial_loop(Context& c, const ir::Divergence& divergence, Registers& registers,
                      const ir::SerialLoop& loop, BasicBlock* vector_form, BasicBlock* abandoned) {
  llvm::IRBuilder<>& b = c.b;
  const ir::IdSet& inputs = divergence[loop.first].live_in;
  std::map<uint32_t, llvm::AllocaInst*> arrays;
  for (const uint32_t number : ir::united(inputs, loop.outputs)) {
    llvm::Type* type = c.scalar_type(c.request.kernel.registers[number].type);
    llvm::Type* element = type->isIntegerTy(1) ? b.getInt8Ty() : type;
    arrays[number] = c.variable(llvm::ArrayType::get(element, kWarpSize));
    if (!ir::contains(inputs, number)) continue;
    c.store(
        b.CreateZExt(vector_of(c, registers.read_all_lanes(number)), Context::lanes_of(element)),
        arrays[number]);
  }
  const auto element_of = [&](uint32_t number) {
    return arrays[number]->getAllocatedType()->getArrayElementType();
  };

  LaneRun run(c, divergence, vector_form);
  c.for_each_lane([&](Value* lane) {
    const auto cell = [&](uint32_t number) {
      return b.CreateGEP(element_of(number), arrays[number], lane);
    };
    for (const uint32_t number : inputs) {
      const Lanes all = registers.read_all_lanes(number);
      Value* own =
          all.shape.is_uniform() ? whole_of(c, all) : c.load(element_of(number), cell(number));
      b.CreateStore(b.CreateTrunc(own, run.variable(number)->getAllocatedType()),
                    run.variable(number));
    }
    run.emit(loop, abandoned);
    for (const uint32_t number : loop.outputs) c.store(c.get(run.variable(number)), cell(number));
  });
  run.check_alignment();
  for (const uint32_t number : loop.outputs) {
    Value* all = b.CreateFreeze(c.load(Context::lanes_of(element_of(number)), arrays[number]));
    registers.write(loop.first, number, from_whole(c, divergence.shape(number), all));
  }
}

}  // namespace softwarp::engine::jit
