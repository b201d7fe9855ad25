#include "engine/jit/compiler/context.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/MDBuilder.h>

#include <algorithm>
#include <bit>
#include <string>

#include "engine/jit/private_reductions.h"
#include "ir/analysis/liveness.h"

namespace softwarp::engine::jit {

Context::Context(const Request& wanted, const Target& cpu, llvm::Module& output)
    : request(wanted),
      target(cpu),
      plan(wanted.kernel, wanted.options.assumptions, wanted.resumable),
      divergence(plan.divergence()),
      layout(plan),
      register_file(interpreter::lay_out_registers(wanted.kernel)),
      reads(ir::count_reads(plan.kernel().blocks, plan.kernel().registers.size())),
      reduces_privately(allows_private_reductions(wanted.kernel)),
      width(std::clamp<uint64_t>(std::bit_ceil(plan.assumptions().block.volume()), 4, kWarpSize)),
      module(output),
      b(output.getContext(), llvm::InstSimplifyFolder(output.getDataLayout())),
      semantics(output.getContext()),
      original_reads_(ir::count_reads(wanted.kernel.blocks, wanted.kernel.registers.size())) {
  llvm::MDBuilder metadata(b.getContext());
  for (int kind = 0; kind <= static_cast<int>(Memory::Frame); ++kind) {
    llvm::MDNode* type =
        metadata.createTBAAScalarTypeNode(std::to_string(kind), metadata.createTBAARoot("memory"));
    alias_tags_.push_back(metadata.createTBAAStructTagNode(type, type, 0));
  }
}

llvm::IntegerType* Context::scalar_type(ir::Type type) { return b.getIntNTy(ir::bits_of(type)); }

llvm::Type* Context::vector_of(llvm::Type* scalar, size_t count) {
  return llvm::FixedVectorType::get(scalar, count);
}

Value* Context::plus(Value* value, int64_t offset) {
  return b.CreateAdd(value, llvm::ConstantInt::get(value->getType(), offset, true));
}

llvm::Constant* Context::words(llvm::ArrayRef<uint32_t> values) {
  return llvm::ConstantDataVector::get(b.getContext(), values);
}

Value* Context::table(llvm::Constant* contents) {
  Value*& known = tables_[contents];
  if (known == nullptr) {
    auto* global = new llvm::GlobalVariable(module, contents->getType(), true,
                                            llvm::GlobalValue::PrivateLinkage, contents);
    global->setAlignment(llvm::Align(64));
    known = global;
  }
  return known;
}

Value* Context::slice(Value* vector, uint32_t first, uint32_t count) {
  return b.CreateShuffleVector(vector, llvm::createSequentialMask(first, count, 0));
}

Value* Context::concatenate(llvm::ArrayRef<Value*> vectors) {
  return vectors.size() == 1 ? vectors[0] : llvm::concatenateVectors(b, vectors);
}

Value* Context::to_full_warp(Value* vector) {
  return concatenate(Values(kWarpSize / width, vector));
}

Value* Context::to_bits(Value* mask) {
  return b.CreateBitCast(b.CreateTrunc(mask, b.getIntNTy(width)), lanes_of(b.getInt1Ty()));
}

Value* Context::to_mask(Value* bits) {
  return b.CreateZExt(b.CreateBitCast(bits, b.getIntNTy(width)), b.getInt32Ty());
}

Value* Context::first_active() {
  return b.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, active, b.getTrue());
}

Value* Context::frame_constant(size_t offset, llvm::Type* type) {
  return hoist({}, [&] { return load(type, at(frame, offset), Memory::Invariant); });
}

Value* Context::load(llvm::Type* type, Value* pointer, Memory memory) {
  llvm::LoadInst* access = b.CreateAlignedLoad(type, pointer, llvm::Align(1));
  if (memory == Memory::Invariant) {
    access->setMetadata(llvm::LLVMContext::MD_invariant_load,
                        llvm::MDNode::get(b.getContext(), {}));
  }
  set_memory(access, memory);
  return access;
}

void Context::store(Value* value, Value* pointer, Memory memory) {
  set_memory(b.CreateAlignedStore(value, pointer, llvm::Align(1)), memory);
}

void Context::set_memory(llvm::Instruction* access, Memory memory) {
  if (memory == Memory::Any) return;
  access->setMetadata(llvm::LLVMContext::MD_tbaa, alias_tags_[static_cast<size_t>(memory)]);
}

Value* Context::homes_of(Value* warp_index) {
  return at(at(state, layout.control_bytes()),
            b.CreateMul(b.CreateZExt(warp_index, b.getInt64Ty()), b.getInt64(layout.warp_bytes())));
}

void Context::call_back(size_t offset, llvm::ArrayRef<Value*> arguments) {
  Values all{frame, warp};
  all.append(arguments.begin(), arguments.end());
  llvm::SmallVector<llvm::Type*> types;
  for (const Value* argument : all) types.push_back(argument->getType());
  b.CreateCall(llvm::FunctionType::get(b.getVoidTy(), types, false),
               load(b.getPtrTy(), at(frame, offset)), all);
}

llvm::Function* Context::begin_function(llvm::Type* result,
                                        llvm::ArrayRef<llvm::Type*> parameters) {
  auto* function = llvm::Function::Create(llvm::FunctionType::get(result, parameters, false),
                                          llvm::Function::InternalLinkage, "f", module);
  b.SetInsertPoint(BasicBlock::Create(b.getContext(), "", function));
  static_cast<Position&>(*this) = {};
  return function;
}

llvm::AllocaInst* Context::variable(llvm::Type* type) {
  BasicBlock& entry = b.GetInsertBlock()->getParent()->getEntryBlock();
  return llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(type);
}

Value* Context::scratch(size_t number) {
  Value*& known = scratch_[{b.GetInsertBlock()->getParent(), number}];
  if (known == nullptr) {
    llvm::AllocaInst* memory =
        variable(llvm::ArrayType::get(b.getInt64Ty(), size_t{4} * kWarpSize));
    memory->setAlignment(llvm::Align(64));
    known = memory;
  }
  return known;
}

BasicBlock* Context::new_block() {
  BasicBlock* block = BasicBlock::Create(b.getContext(), "", b.GetInsertBlock()->getParent());
  // The builder's simplifications look into neighbouring blocks, and expect none to be empty.
  llvm::IRBuilder<>(block).CreateFreeze(b.getTrue());
  return block;
}

BasicBlock* Context::begin_block() {
  BasicBlock* next = new_block();
  b.CreateBr(next);
  b.SetInsertPoint(next);
  return next;
}

void Context::end_loop(Value* again, BasicBlock* head) {
  BasicBlock* after = new_block();
  b.CreateCondBr(again, head, after);
  b.SetInsertPoint(after);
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
    llvm::PHINode* phi = llvm::PHINode::Create(sides[0][i]->getType(), 2, "", after->begin());
    for (size_t side = 0; side < 2; ++side) phi->addIncoming(sides[side][i], ends[side]);
    merged.push_back(phi);
  }
  return merged;
}

void Context::unless(Value* condition, llvm::function_ref<void()> rarely) {
  const auto otherwise = [&] {
    rarely();
    return Values();
  };
  if_else(condition, BranchHint::Likely, [] { return Values(); }, otherwise);
}

void Context::expect(Value* condition, BasicBlock* elsewhere) {
  BasicBlock* next = new_block();
  b.CreateCondBr(condition, next, elsewhere,
                 llvm::MDBuilder(b.getContext()).createLikelyBranchWeights());
  b.SetInsertPoint(next);
}

void Context::for_each_bit(Value* mask, llvm::function_ref<void(Value*)> body) {
  llvm::AllocaInst* remaining = variable(b.getInt32Ty());
  b.CreateStore(mask, remaining);
  BasicBlock* head = begin_block();
  Value* left = get(remaining);
  body(b.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, left, b.getTrue()));
  Value* rest = b.CreateAnd(left, plus(left, -1));
  b.CreateStore(rest, remaining);
  end_loop(b.CreateIsNotNull(rest), head);
}

bool Context::may_be_private(const ir::Instruction& access) const {
  // The runner judges by the original register, of which the plan's may be a part.
  if (!reduces_privately || access.op != ir::Op::Atomic) return false;
  ir::Instruction original = access;
  original.results[0].bits = plan.original(access.results[0].bits);
  return is_commutative_reduction(original, original_reads_);
}

bool Context::is_hoisted(const Value* value) const {
  const auto* instruction = llvm::dyn_cast<llvm::Instruction>(value);
  return instruction == nullptr || instruction->getParent() == preheader;
}

Value* Context::hoist(llvm::ArrayRef<Value*> inputs, llvm::function_ref<Value*()> compute) {
  const Builder::InsertPointGuard restore(b);
  if (preheader != nullptr && llvm::all_of(inputs, [&](Value* v) { return is_hoisted(v); }))
    b.SetInsertPoint(preheader->getTerminator());
  return compute();
}

bool Context::can_assume(llvm::ArrayRef<Value*> inputs) const {
  return guard != nullptr && reached != nullptr &&
         llvm::all_of(inputs, [&](Value* v) { return is_hoisted(v); });
}

std::optional<uint32_t> Context::fixed_warp() const {
  const auto* known = llvm::dyn_cast<llvm::ConstantInt>(warp);
  return known != nullptr ? std::optional<uint32_t>(known->getZExtValue()) : std::nullopt;
}

llvm::SmallVector<uint32_t, 8> Context::warps_among(const ir::ThreadSet& among) const {
  llvm::SmallVector<uint32_t, 8> warps;
  const std::optional<uint32_t> only = fixed_warp();
  for (uint32_t number = only.value_or(0); number < (only ? *only + 1 : plan.warps()); ++number) {
    if (among[number] != 0) warps.push_back(number);
  }
  return warps;
}

Value* Context::per_warp(llvm::IntegerType* type, const ir::ThreadSet& among,
                         llvm::function_ref<int64_t(uint32_t)> value) {
  const auto warps = warps_among(among);
  std::vector<uint64_t> values(plan.warps());
  for (const uint32_t number : warps) values[number] = value(number) & type->getBitMask();
  const auto constant = [&](uint64_t bits) {
    return llvm::ConstantInt::get(type, bits & type->getBitMask());
  };
  if (warps.size() <= 1) return constant(warps.empty() ? 0 : values[warps[0]]);

  const uint64_t slope = values[warps[1]] - values[warps[0]];
  const uint64_t start = values[warps[0]] - slope * warps[0];
  const auto is_on_line = [&](uint32_t number) {
    return ((start + slope * number) & type->getBitMask()) == values[number];
  };
  if (llvm::all_of(warps, is_on_line)) {
    return b.CreateAdd(b.CreateMul(b.CreateZExtOrTrunc(warp, type), constant(slope)),
                       constant(start));
  }
  if (type->getBitWidth() == 1) {
    uint32_t bits = 0;
    for (const uint32_t number : warps) bits |= values[number] << number;
    return b.CreateTrunc(b.CreateLShr(b.getInt32(bits), warp), type);
  }
  llvm::SmallVector<llvm::Constant*> entries;
  for (const uint64_t bits : values) entries.push_back(constant(bits));
  Value* all = table(llvm::ConstantArray::get(llvm::ArrayType::get(type, values.size()), entries));
  return load(type, b.CreateGEP(type, all, b.CreateZExt(warp, b.getInt64Ty())), Memory::Invariant);
}

Value* Context::per_lane(const ir::ThreadTable* offsets, Value* base) {
  if (offsets == nullptr) return splat(base);
  auto* type = llvm::cast<llvm::IntegerType>(base->getType());
  const auto warps = warps_among(plan.all_threads());
  const auto count = static_cast<uint32_t>(offsets->values.size());
  const auto row = [&](const ir::ThreadTable* from, uint32_t number) {
    llvm::SmallVector<llvm::Constant*, kWarpSize> lanes;
    for (uint32_t id = number * kWarpSize; lanes.size() < width; ++id) {
      lanes.push_back(llvm::ConstantInt::get(type, id < count ? ir::offset_at(from, id) : 0, true));
    }
    return llvm::ConstantVector::get(lanes);
  };
  bool is_alike = true;
  for (uint32_t id = 0; warps.size() > 1 && offsets->within_warps != nullptr && id < count; ++id) {
    const std::vector<int64_t>& within = offsets->within_warps->values;
    is_alike = is_alike && within[id] == within[id % kWarpSize];
  }
  if (is_alike) {
    Value* start = per_warp(type, plan.all_threads(), [&](uint32_t number) {
      return offsets->values[size_t{number} * kWarpSize];
    });
    return b.CreateAdd(splat(b.CreateAdd(base, start)), row(offsets->within_warps, warps[0]));
  }
  llvm::SmallVector<llvm::Constant*> rows;
  for (uint32_t number = 0; number < plan.warps(); ++number) rows.push_back(row(offsets, number));
  llvm::Type* lanes = lanes_of(type);
  Value* all = table(llvm::ConstantArray::get(llvm::ArrayType::get(lanes, rows.size()), rows));
  Value* own = b.CreateGEP(lanes, all, b.CreateZExt(warp, b.getInt64Ty()));
  return b.CreateAdd(splat(base), load(lanes, own, Memory::Invariant));
}

}  // namespace softwarp::engine::jit
