#include "engine/jit/compiler/serial_loop.h"

#include <algorithm>
#include <bit>
#include <map>
#include <set>
#include <span>
#include <tuple>

#include "engine/jit/compiler/addressing.h"
#include "engine/jit/compiler/arithmetic.h"

namespace softwarp::engine::jit {
namespace {

using ir::BlockId;
using ir::Op;

constexpr int64_t kPrefetchDistance = 1024;

/// An address that is a uniform register, number `root` with the value `base`, plus an offset.
struct BasePlusOffset {
  uint64_t root;
  Value* base;
  Value* index;  ///< The offset, if it is a scaled index; else null.
};

bool scales_index(Op op) { return op == Op::MulWideS || op == Op::MulWideU || op == Op::Shl; }

/// Emits the loop for one lane. To the rest of the code generator its values look uniform.
class ScalarLoopEmitter {
 public:
  ScalarLoopEmitter(Context& context, const ir::Divergence& divergence, const ir::SerialLoop& loop,
                    BasicBlock* vector_form)
      : c_(context),
        b_(context.b),
        divergence_(divergence),
        loop_(loop),
        vector_form_(vector_form),
        before_(b_.GetInsertBlock()) {}

  llvm::AllocaInst* variable(uint32_t number) {
    llvm::AllocaInst*& known = variables_[number];
    if (known == nullptr)
      known = c_.variable(c_.scalar_type(c_.request.kernel.registers[number].type));
    return known;
  }

  void emit(BasicBlock* abandoned) {
    std::map<BlockId, BasicBlock*> labels{{loop_.exit, c_.new_block()}};
    for (BlockId id = loop_.first; id <= loop_.last; ++id) labels[id] = c_.new_block();
    b_.CreateBr(labels[loop_.first]);
    BasicBlock* last_body = nullptr;
    for (block_ = loop_.first; block_ <= loop_.last; ++block_) {
      BasicBlock* body = c_.new_block();
      entry_ = labels[block_];
      b_.SetInsertPoint(body);
      emit_instructions();

      const ir::Block& block = c_.request.kernel.blocks[block_];
      const ir::Instruction& terminator = block.instructions.back();
      if (terminator.op == Op::Branch) {
        b_.CreateCondBr(read(terminator.operands[0]).word[0], labels[block.successors[0]],
                        labels[block.successors[1]]);
      } else if (std::ranges::count(loop_.induction_pointers, block_ - 1,
                                    &ir::InductionPointer::body) != 0) {
        b_.CreateBr(last_body);  // It ends: the pointer leaves its allocation.
      } else {
        if (block.successors[0] <= block_) c_.leave_if_failed(abandoned);
        b_.CreateBr(labels[block.successors[0]]);
      }
      b_.SetInsertPoint(entry_);
      b_.CreateBr(body);
      last_body = body;
    }
    b_.SetInsertPoint(labels[loop_.exit]);
  }

 private:
  void emit_instructions() {
    sums_.clear();
    scaled_indices_.clear();
    for (std::span rest = c_.request.kernel.blocks[block_].instructions; rest.size() > 1;
         rest = rest.subspan(1)) {
      if (rest.front().op == Op::Load) {
        emit_load(rest);
      } else {
        emit_arithmetic(rest.front());
      }
    }
  }

  [[nodiscard]] ir::Shape shape_of(ir::Value value) const {
    ir::Shape shape = ir::Shape::uniform(value.type);
    shape.nan = divergence_.shape(value.bits).nan;
    return shape;
  }

  Lanes read(ir::Value value) {
    if (!value.is_register) return from_constant(c_, value);
    return from_materialised(c_, shape_of(value), c_.get(variable(value.bits)));
  }

  void write(ir::Value target, const Lanes& value) {
    sums_.erase(target.bits);
    scaled_indices_.erase(target.bits);
    b_.CreateStore(materialise(c_, convert(c_, value, shape_of(target))), variable(target.bits));
  }

  /// Falls back to the vector form of the loop.
  void fall_back() { c_.expect(b_.getFalse(), vector_form_); }

  void emit_arithmetic(const ir::Instruction& instruction) {
    llvm::SmallVector<Lanes, 3> operands;
    llvm::SmallVector<ir::Shape, 3> shapes;
    for (const ir::Value operand : instruction.operands)
      shapes.push_back(operands.emplace_back(read(operand)).shape);
    const auto result =
        emit_lane_op(c_, instruction, operands, c_.rules.apply(instruction, shapes));
    if (!result) return fall_back();
    write(instruction.results[0], *result);
    if (scales_index(instruction.op)) scaled_indices_.insert(instruction.results[0].bits);
    if (instruction.op != Op::Add || instruction.results[0].type != ir::Type::B64) return;
    for (const size_t side : {0, 1}) {
      const ir::Value base = instruction.operands[side];
      const ir::Value offset = instruction.operands[1 - side];
      if (!base.is_register || !divergence_.shape(base.bits).is_uniform()) continue;
      const bool is_index = offset.is_register && scaled_indices_.contains(offset.bits);
      sums_[instruction.results[0].bits] = {
          base.bits, materialise(c_, operands[side]),
          is_index ? materialise(c_, operands[1 - side]) : nullptr};
    }
  }

  /// Loads that add to one uniform pointer share their bounds, which then fit in registers.
  Bounds find_bounds(const ir::Instruction& load, const AccessGroup& group) {
    const auto site = c_.site_of.find(&load);
    if (site == c_.site_of.end()) return {b_.getInt64(0), b_.getInt64(0)};
    const auto sum = sums_.find(load.operands[0].bits);
    const uint64_t pointer = sum != sums_.end() ? sum->second.root : load.operands[0].bits;
    const auto [entry, is_new] =
        bounds_.try_emplace({pointer, group.lowest, group.highest, group.bytes});
    if (is_new) {  // Sites do not change in here.
      const llvm::IRBuilder<>::InsertPointGuard guard(b_);
      b_.SetInsertPoint(before_->getTerminator());
      entry->second = bounds_of(c_, site->second, group);
    }
    return entry->second;
  }

  Value* is_aligned(Value* address, const AccessGroup& group) {
    return b_.CreateIsNull(
        b_.CreateAnd(b_.CreateAdd(address, b_.getInt64(group.lowest)), group.bytes - 1));
  }

  Value* in_bounds(const Bounds& bounds, Value* address, const AccessGroup& group) {
    return b_.CreateAnd(b_.CreateICmpULT(b_.CreateSub(address, bounds.begin), bounds.limit),
                        is_aligned(address, group));
  }

  /// For an induction pointer: the lower bound and the alignment are checked once, before the loop,
  /// and only the upper bound in each iteration.
  void check_induction_pointer(ir::Value pointer, const Bounds& bounds, const AccessGroup& group) {
    c_.expect(
        b_.CreateICmpULT(materialise(c_, read(pointer)), b_.CreateAdd(bounds.begin, bounds.limit)),
        vector_form_);
    const llvm::IRBuilder<>::InsertPointGuard guard(b_);
    b_.SetInsertPoint(entry_);
    Value* first = materialise(c_, read(pointer));
    c_.expect(b_.CreateICmpUGE(first, bounds.begin), vector_form_);
    c_.expect(is_aligned(first, group), vector_form_);
    // Rows tend to lie one after another, so this fetches for the lanes to come.
    b_.CreateIntrinsic(llvm::Intrinsic::prefetch, {b_.getPtrTy()},
                       {c_.at(b_.CreateIntToPtr(first, b_.getPtrTy()), kPrefetchDistance),
                        b_.getInt32(0), b_.getInt32(3), b_.getInt32(1)});
    entry_ = b_.GetInsertBlock();
  }

  /// For base + index: everything but one unsigned comparison of the index is loop-invariant. A
  /// negative index fails that comparison.
  void check_index(const BasePlusOffset& sum, const Bounds& bounds, const AccessGroup& group) {
    const int shift = std::countr_zero(group.bytes);
    const int64_t first = group.lowest & -int64_t{group.bytes};
    Value* base = b_.CreateSub(sum.base, b_.getInt64(first));
    Value* bytes_left = b_.CreateSub(b_.CreateAdd(bounds.begin, bounds.limit), base);
    Value* count = b_.CreateSelect(
        in_bounds(bounds, base, group),
        b_.CreateLShr(b_.CreateAdd(bytes_left, b_.getInt64(group.bytes - 1)), shift),
        b_.getInt64(0));
    Value* index = b_.CreateAdd(b_.CreateAShr(sum.index, shift), b_.getInt64(first >> shift));
    c_.expect(b_.CreateIsNull(b_.CreateAnd(sum.index, group.bytes - 1)), vector_form_);
    c_.expect(b_.CreateICmpULT(index, count), vector_form_);
  }

  void check(std::span<const ir::Instruction> rest) {
    const auto [group, members] = find_group(rest);
    const ir::Value address = rest.front().operands[0];
    const Bounds bounds = find_bounds(rest.front(), group);
    const auto sum = sums_.find(address.bits);
    const auto is_this = [&, bytes = group.bytes](const ir::InductionPointer& induction) {
      return induction.body == block_ && induction.pointer == address.bits &&
             induction.stride % bytes == 0;
    };
    Value* whole = materialise(c_, read(address));
    if (std::ranges::any_of(loop_.induction_pointers, is_this)) {
      check_induction_pointer(address, bounds, group);
    } else if (sum != sums_.end() && sum->second.index != nullptr) {
      check_index(sum->second, bounds, group);
    } else {
      c_.expect(in_bounds(bounds, whole, group), vector_form_);
    }
    for (const ir::Instruction* member : members)
      checked_[member] = b_.CreateIntToPtr(whole, b_.getPtrTy());
  }

  void emit_load(std::span<const ir::Instruction> rest) {
    const ir::Instruction& load = rest.front();
    if (!checked_.contains(&load)) check(rest);
    Value* pointer = c_.at(checked_[&load], load.immediate);
    for (const ir::Value result : load.results) {
      Value* element = c_.load(b_.getIntNTy(load.element_bytes * 8), pointer, load.space);
      write(result, from_materialised(c_, ir::Shape::uniform(result.type),
                                      b_.CreateZExt(element, c_.scalar_type(result.type))));
      pointer = c_.at(pointer, load.element_bytes);
    }
  }

  Context& c_;
  llvm::IRBuilder<>& b_;
  const ir::Divergence& divergence_;
  const ir::SerialLoop& loop_;
  BasicBlock* vector_form_;
  BasicBlock* before_;  ///< The loop over lanes.
  BlockId block_ = 0;
  BasicBlock* entry_ = nullptr;  ///< Runs before `block_`, but not between its iterations.
  std::map<uint32_t, llvm::AllocaInst*> variables_;
  std::map<uint64_t, BasePlusOffset> sums_;  ///< Of `block_`, by register.
  std::set<uint64_t> scaled_indices_;
  std::map<std::tuple<uint64_t, int64_t, int64_t, uint32_t>, Bounds> bounds_;
  std::map<const ir::Instruction*, Value*> checked_;
};

}  // namespace

void emit_serial_loop(Context& c, const ir::Divergence& divergence, Registers& registers,
                      const ir::SerialLoop& loop, BasicBlock* vector_form, BasicBlock* abandoned) {
  llvm::IRBuilder<>& b = c.b;
  const ir::IdSet& inputs = divergence[loop.first].live_in;
  std::map<uint32_t, llvm::AllocaInst*> arrays;
  for (const uint32_t number : ir::union_of(inputs, loop.outputs)) {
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

  ScalarLoopEmitter run(c, divergence, loop, vector_form);
  c.for_each_lane([&](Value* lane) {
    const auto cell = [&](uint32_t number) {
      return b.CreateGEP(element_of(number), arrays[number], lane);
    };
    for (const uint32_t number : inputs) {
      const Lanes all = registers.read_all_lanes(number);
      Value* own =
          all.shape.is_uniform() ? materialise(c, all) : c.load(element_of(number), cell(number));
      b.CreateStore(b.CreateTrunc(own, run.variable(number)->getAllocatedType()),
                    run.variable(number));
    }
    run.emit(abandoned);
    for (const uint32_t number : loop.outputs) c.store(c.get(run.variable(number)), cell(number));
  });

  for (const uint32_t number : loop.outputs) {
    Value* all = b.CreateFreeze(c.load(Context::lanes_of(element_of(number)), arrays[number]));
    registers.write(loop.first, number, from_materialised(c, divergence.shape(number), all));
  }
}

}  // namespace softwarp::engine::jit
