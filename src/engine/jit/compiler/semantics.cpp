#include "engine/jit/compiler/semantics.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <array>
#include <map>
#include <utility>

namespace softwarp::engine::jit {
namespace {

using llvm::BasicBlock;
using llvm::dyn_cast;
using llvm::isa;
using llvm::Value;
using Order = llvm::ReversePostOrderTraversal<llvm::Function*>;

/// Those that become instructions, not calls, on every CPU with AVX2.
bool is_native(llvm::Intrinsic::ID intrinsic) {
  namespace id = llvm::Intrinsic;
  constexpr auto kNative = std::to_array<id::ID>(
      {id::abs,   id::smin,  id::smax,       id::umin,       id::umax,     id::ctpop,
       id::ctlz,  id::cttz,  id::bitreverse, id::bswap,      id::fshl,     id::fshr,
       id::fma,   id::fabs,  id::copysign,   id::sqrt,       id::rint,     id::nearbyint,
       id::trunc, id::floor, id::ceil,       id::is_fpclass, id::uadd_sat, id::usub_sat});
  return std::ranges::count(kNative, intrinsic) != 0;
}

bool can_widen(const llvm::Instruction& instruction) {
  if (const auto* call = dyn_cast<llvm::IntrinsicInst>(&instruction)) {
    return is_native(call->getIntrinsicID());
  }
  return isa<llvm::BinaryOperator, llvm::UnaryOperator, llvm::CastInst, llvm::CmpInst,
             llvm::SelectInst, llvm::FreezeInst, llvm::PHINode, llvm::BranchInst, llvm::ReturnInst>(
      instruction);
}

/// Vectorises a loop-free function by if-conversion: both sides of a branch run, and a select picks
/// the result. Flags such as nsw are dropped, since they need not hold on the side that is not
/// taken.
class Widener {
 public:
  Widener(llvm::IRBuilderBase& builder, llvm::Type* like) : b_(builder), like_(like) {}

  Value* run(llvm::ArrayRef<BasicBlock*> blocks, llvm::ArrayRef<Value*> operands) {
    for (llvm::Argument& parameter : blocks[0]->getParent()->args()) {
      values_[&parameter] =
          b_.CreateBitCast(operands[parameter.getArgNo()], widen(parameter.getType()));
    }
    for (BasicBlock* block : blocks) {
      for (llvm::Instruction& instruction : *block) {
        if (const auto* branch = dyn_cast<llvm::BranchInst>(&instruction)) {
          follow(*branch);
        } else if (isa<llvm::ReturnInst>(instruction)) {
          Value* value = get(instruction.getOperand(0));
          result_ = result_ != nullptr ? b_.CreateSelect(reached(block), value, result_) : value;
        } else {
          Value* value = copy(instruction);
          values_[&instruction] = value;
        }
      }
    }
    return b_.CreateBitCast(result_,
                            widen(b_.getIntNTy(result_->getType()->getScalarSizeInBits())));
  }

 private:
  llvm::Type* widen(llvm::Type* scalar) const { return like_->getWithNewType(scalar); }

  Value* get(Value* original) {
    auto* constant = dyn_cast<llvm::Constant>(original);
    if (constant == nullptr) return values_.lookup(original);
    const auto* vector = dyn_cast<llvm::VectorType>(like_);
    return vector != nullptr ? llvm::ConstantVector::getSplat(vector->getElementCount(), constant)
                             : constant;
  }

  Value* reached(const BasicBlock* block) {
    Value* any = get(b_.getInt1(block->isEntryBlock()));
    for (const BasicBlock* before : predecessors(block)) {
      any = b_.CreateLogicalOr(edges_[{before, block}], any);
    }
    return any;
  }

  void follow(const llvm::BranchInst& branch) {
    const BasicBlock* block = branch.getParent();
    Value* here = reached(block);
    if (branch.isUnconditional()) {
      edges_[{block, branch.getSuccessor(0)}] = here;
      return;
    }
    Value* taken = get(branch.getCondition());
    edges_[{block, branch.getSuccessor(0)}] = b_.CreateLogicalAnd(here, taken);
    edges_[{block, branch.getSuccessor(1)}] = b_.CreateLogicalAnd(here, b_.CreateNot(taken));
  }

  Value* copy(llvm::Instruction& instruction) {
    const auto operand = [&](unsigned i) { return get(instruction.getOperand(i)); };
    if (const auto* phi = dyn_cast<llvm::PHINode>(&instruction)) {
      Value* value = operand(0);
      for (unsigned i = 1; i < phi->getNumIncomingValues(); ++i) {
        value = b_.CreateSelect(edges_[{phi->getIncomingBlock(i), phi->getParent()}], operand(i),
                                value);
      }
      return value;
    }
    if (const auto* binary = dyn_cast<llvm::BinaryOperator>(&instruction)) {
      Value* right = operand(1);
      if (binary->isIntDivRem()) {  // Only a removed branch may have kept the divisor from zero.
        right = b_.CreateBinaryIntrinsic(llvm::Intrinsic::umax, right,
                                         llvm::ConstantInt::get(right->getType(), 1));
      }
      return b_.CreateBinOp(binary->getOpcode(), operand(0), right);
    }
    if (const auto* cast = dyn_cast<llvm::CastInst>(&instruction)) {
      return b_.CreateCast(cast->getOpcode(), operand(0), widen(cast->getType()));
    }
    if (const auto* compare = dyn_cast<llvm::CmpInst>(&instruction)) {
      return b_.CreateCmp(compare->getPredicate(), operand(0), operand(1));
    }
    if (const auto* call = dyn_cast<llvm::IntrinsicInst>(&instruction)) return copy_call(*call);
    if (isa<llvm::SelectInst>(instruction))
      return b_.CreateSelect(operand(0), operand(1), operand(2));
    return isa<llvm::FreezeInst>(instruction) ? b_.CreateFreeze(operand(0))
                                              : b_.CreateFNeg(operand(0));
  }

  Value* copy_call(const llvm::IntrinsicInst& call) {
    const llvm::Intrinsic::ID id = call.getIntrinsicID();
    llvm::SmallVector<Value*, 3> arguments;
    for (const llvm::Use& argument : call.args()) {
      const bool stays_scalar = llvm::isVectorIntrinsicWithScalarOpAtArg(id, arguments.size());
      arguments.push_back(stays_scalar ? argument.get() : get(argument));
    }
    return b_.CreateIntrinsic(widen(call.getType()), id, arguments);
  }

  llvm::IRBuilderBase& b_;
  llvm::Type* like_;
  llvm::DenseMap<Value*, Value*> values_;
  std::map<std::pair<const BasicBlock*, const BasicBlock*>, Value*> edges_;
  Value* result_ = nullptr;
};

}  // namespace

Semantics::Semantics(llvm::LLVMContext& context)
    : module_(llvm::cantFail(
          llvm::parseBitcodeFile({llvm::StringRef(lane_ops_bitcode()), "lane_ops"}, context))) {}

Semantics::~Semantics() = default;

const std::vector<BasicBlock*>& Semantics::blocks(ir::Op op, bool wide) const {
  const auto [entry, is_new] = blocks_.try_emplace({op, wide});
  if (!is_new) return entry->second;
  const llvm::Constant* table = module_->getNamedGlobal("lane_ops")->getInitializer();
  auto* function = llvm::cast<llvm::Function>(
      table->getAggregateElement(static_cast<unsigned>(op))->getAggregateElement(wide ? 1U : 0U));
  std::vector<BasicBlock*> seen;
  for (BasicBlock* block : Order(function)) {
    seen.push_back(block);
    const auto goes_back = [&](const BasicBlock* next) { return llvm::is_contained(seen, next); };
    if (!llvm::all_of(*block, can_widen) || llvm::any_of(successors(block), goes_back))
      return entry->second;
  }
  return entry->second = seen;
}

bool Semantics::can_emit(ir::Op op, ir::Type first) const {
  return !blocks(op, first == ir::Type::B64).empty();
}

Value* Semantics::emit(llvm::IRBuilderBase& builder, ir::Op op,
                       llvm::ArrayRef<Value*> operands) const {
  llvm::Type* first = operands[0]->getType();
  return Widener(builder, first).run(blocks(op, first->getScalarSizeInBits() == 64), operands);
}

}  // namespace softwarp::engine::jit
