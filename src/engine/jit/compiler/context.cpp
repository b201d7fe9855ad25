#include "engine/jit/compiler/context.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/MDBuilder.h>

#include <string>

#include "ir/analysis/liveness.h"

namespace softwarp::engine::jit {
namespace {

llvm::Function* declare_entry(llvm::Module& module) {
  llvm::IRBuilder<> b(module.getContext());
  auto* type = llvm::FunctionType::get(b.getInt64Ty(), {b.getPtrTy(), b.getPtrTy()}, false);
  auto* entry = llvm::Function::Create(type, llvm::Function::ExternalLinkage, "entry", module);
  entry->addParamAttr(1, llvm::Attribute::NoAlias);
  entry->addParamAttr(1, llvm::Attribute::getWithAlignment(b.getContext(), llvm::Align(64)));
  return entry;
}

}  // namespace

Context::Context(const Request& wanted, llvm::Module& target)
    : request(wanted),
      rules(wanted.block),
      register_file(interpreter::lay_out_registers(wanted.kernel)),
      module(target),
      b(target.getContext()),
      semantics(target.getContext()),
      function(declare_entry(target)),
      frame(function->getArg(0)),
      state(function->getArg(1)) {
  b.SetInsertPoint(BasicBlock::Create(b.getContext(), "", function));
  reads = ir::count_reads(wanted.kernel.blocks, wanted.kernel.registers.size());
}

llvm::Type* Context::scalar_type(ir::Type type) {
  if (type == ir::Type::Pred) return b.getInt1Ty();
  return type == ir::Type::B64 ? b.getInt64Ty() : b.getInt32Ty();
}

llvm::Type* Context::lanes_of(llvm::Type* scalar, uint32_t count) {
  return llvm::FixedVectorType::get(scalar, count);
}

llvm::Constant* Context::words(llvm::ArrayRef<uint32_t> values) {
  return llvm::ConstantDataVector::get(b.getContext(), values);
}

llvm::Constant* Context::iota(uint32_t stride) {
  std::array<uint32_t, kWarpSize> values{};
  for (uint32_t lane = 0; lane < kWarpSize; ++lane) values[lane] = lane * stride;
  return words(values);
}

Value* Context::table(llvm::Constant* contents) {
  Value*& known = tables_[contents];
  if (known == nullptr) {
    known = new llvm::GlobalVariable(module, contents->getType(), true,
                                     llvm::GlobalValue::PrivateLinkage, contents);
  }
  return known;
}

// Tagging the load as one from parameter memory marks it invariant.
Value* Context::frame_constant(size_t offset, llvm::Type* type) {
  return load(type, field(offset), ir::Space::Param);
}

Value* Context::load(llvm::Type* type, Value* pointer, ir::Space space) {
  llvm::LoadInst* access = b.CreateAlignedLoad(type, pointer, llvm::Align(1));
  if (space == ir::Space::Param) {
    access->setMetadata(llvm::LLVMContext::MD_invariant_load,
                        llvm::MDNode::get(b.getContext(), {}));
  }
  set_alias_space(access, space);
  return access;
}

void Context::store(Value* value, Value* pointer, ir::Space space) {
  set_alias_space(b.CreateAlignedStore(value, pointer, llvm::Align(1)), space);
}

void Context::set_alias_space(llvm::Instruction* access, ir::Space space) {
  if (space == ir::Space::Generic) return;
  llvm::MDBuilder metadata(b.getContext());
  llvm::MDNode* type = metadata.createTBAAScalarTypeNode(std::to_string(static_cast<int>(space)),
                                                         metadata.createTBAARoot("spaces"));
  access->setMetadata(llvm::LLVMContext::MD_tbaa, metadata.createTBAAStructTagNode(type, type, 0));
}

void Context::call_back(size_t offset, llvm::ArrayRef<Value*> arguments) {
  Values all{frame, warp};
  all.append(arguments.begin(), arguments.end());
  llvm::SmallVector<llvm::Type*> types;
  for (const Value* argument : all) types.push_back(argument->getType());
  b.CreateCall(llvm::FunctionType::get(b.getVoidTy(), types, false),
               load(b.getPtrTy(), field(offset)), all);
}

llvm::AllocaInst* Context::variable(llvm::Type* type) {
  BasicBlock& entry = function->getEntryBlock();
  return llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(type);
}

Value* Context::scratch(size_t number) {
  while (scratch_.size() <= number) {
    llvm::AllocaInst* memory = variable(llvm::ArrayType::get(b.getInt64Ty(), kWarpSize));
    memory->setAlignment(llvm::Align(64));
    scratch_.push_back(memory);
  }
  return scratch_[number];
}

Values Context::if_else(Value* condition, BranchHint hint, llvm::function_ref<Values()> then,
                        llvm::function_ref<Values()> otherwise) {
  if (const auto* known = llvm::dyn_cast<llvm::ConstantInt>(condition)) {
    return known->isOne() ? then() : otherwise();
  }
  const std::array starts{new_block(), new_block()};
  llvm::MDBuilder metadata(b.getContext());
  b.CreateCondBr(condition, starts[0], starts[1],
                 hint == BranchHint::Likely ? metadata.createLikelyBranchWeights() : nullptr);
  BasicBlock* after = new_block();
  std::array<Values, 2> sides;
  std::array<BasicBlock*, 2> ends{};
  for (size_t side = 0; side < 2; ++side) {
    b.SetInsertPoint(starts[side]);
    sides[side] = side == 0 ? then() : otherwise();
    ends[side] = b.GetInsertBlock();
    b.CreateBr(after);
  }
  b.SetInsertPoint(after);
  Values merged;
  for (size_t i = 0; i < sides[0].size(); ++i) {
    llvm::PHINode* phi = b.CreatePHI(sides[0][i]->getType(), 2);
    for (size_t side = 0; side < 2; ++side) phi->addIncoming(sides[side][i], ends[side]);
    merged.push_back(phi);
  }
  return merged;
}

void Context::expect(Value* condition, BasicBlock* elsewhere) {
  BasicBlock* next = new_block();
  b.CreateCondBr(condition, next, elsewhere,
                 llvm::MDBuilder(b.getContext()).createLikelyBranchWeights());
  b.SetInsertPoint(next);
}

void Context::leave_if_failed(BasicBlock* abandoned) {
  Value* failed = b.CreateLoad(b.getInt8Ty(), frame_pointer(offsetof(Frame, failed)), true);
  expect(b.CreateIsNull(failed), abandoned);
}

void Context::for_each_lane(llvm::function_ref<void(Value*)> body) {
  BasicBlock* before = b.GetInsertBlock();
  BasicBlock* head = new_block();
  b.CreateBr(head);
  b.SetInsertPoint(head);
  llvm::PHINode* left = b.CreatePHI(b.getInt32Ty(), 2);
  left->addIncoming(active, before);
  Value* lane = b.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, left, b.getTrue());
  body(b.CreateZExt(lane, b.getInt64Ty()));
  Value* rest = b.CreateAnd(left, b.CreateSub(left, b.getInt32(1)));
  left->addIncoming(rest, b.GetInsertBlock());
  BasicBlock* after = new_block();
  b.CreateCondBr(b.CreateIsNotNull(rest), head, after);
  b.SetInsertPoint(after);
}

Value* Context::slice(Value* vector, uint32_t first, uint32_t count) {
  if (count == llvm::cast<llvm::FixedVectorType>(vector->getType())->getNumElements())
    return vector;
  return b.CreateShuffleVector(vector, llvm::createSequentialMask(first, count, 0));
}

Value* Context::concatenate(llvm::ArrayRef<Value*> vectors) {
  return vectors.size() == 1 ? vectors[0] : llvm::concatenateVectors(b, vectors);
}

}  // namespace softwarp::engine::jit
