#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "engine/interpreter/register_file.h"
#include "engine/jit/abi.h"
#include "engine/jit/compiler/semantics.h"
#include "engine/jit/request.h"
#include "ir/analysis/shape.h"

namespace softwarp::engine::jit {

using ir::kWarpSize;
using llvm::BasicBlock;
using llvm::Value;
using Values = llvm::SmallVector<Value*, 4>;

/// The state that all parts of the code generator share, and helpers over LLVM's IRBuilder.
class Context {
 public:
  Context(const Request& wanted, llvm::Module& target);

  [[nodiscard]] llvm::Type* scalar_type(ir::Type type);
  [[nodiscard]] static llvm::Type* lanes_of(llvm::Type* scalar, uint32_t count = kWarpSize);
  /// A constant vector of 32-bit values.
  llvm::Constant* words(llvm::ArrayRef<uint32_t> values);
  /// 0, step, 2 step, ...
  llvm::Constant* iota(uint32_t step = 1);
  /// Read-only memory with these contents.
  Value* table(llvm::Constant* contents);

  /// Loads a field of the Frame that is invariant while the code runs.
  Value* frame_constant(size_t offset, llvm::Type* type);
  Value* frame_pointer(size_t offset) { return frame_constant(offset, b.getPtrTy()); }
  Value* field(size_t offset) { return at(frame, offset); }
  Value* at(Value* pointer, int64_t offset) { return at(pointer, b.getInt64(offset)); }
  Value* at(Value* pointer, Value* offset) { return b.CreatePtrAdd(pointer, offset); }
  /// `space` is for alias analysis: two different spaces never overlap, unless one is Generic.
  Value* load(llvm::Type* type, Value* pointer, ir::Space space = ir::Space::Generic);
  void store(Value* value, Value* pointer, ir::Space space = ir::Space::Generic);
  void set_alias_space(llvm::Instruction* access, ir::Space space);
  /// Calls the function in a field of the Frame, with the frame and the warp before `arguments`.
  void call_back(size_t offset, llvm::ArrayRef<Value*> arguments);

  /// A local variable, which ends up in registers.
  llvm::AllocaInst* variable(llvm::Type* type);
  Value* get(llvm::AllocaInst* from) { return b.CreateLoad(from->getAllocatedType(), from); }
  /// Stack memory for 32 lanes of up to 64 bits, to be used within one instruction.
  Value* scratch(size_t number);

  BasicBlock* new_block() {
    return BasicBlock::Create(b.getContext(), "", b.GetInsertBlock()->getParent());
  }
  enum class BranchHint : uint8_t { None, Likely };
  /// An if-else whose sides give values of the same types.
  Values if_else(Value* condition, BranchHint hint, llvm::function_ref<Values()> then,
                 llvm::function_ref<Values()> otherwise);
  /// Continues if `condition` holds, and otherwise takes an unlikely branch to `elsewhere`.
  void expect(Value* condition, BasicBlock* elsewhere);
  /// Branches to `abandoned` if another block has faulted, which must end even an endless loop.
  void leave_if_failed(BasicBlock* abandoned);
  /// Runs `body(lane)` for each active lane, in order.
  void for_each_lane(llvm::function_ref<void(Value*)> body);

  /// Between a 32-bit mask and a vector of bits.
  Value* to_bits(Value* mask) { return b.CreateBitCast(mask, lanes_of(b.getInt1Ty())); }
  Value* to_mask(Value* bits) { return b.CreateBitCast(bits, b.getInt32Ty()); }
  Value* is_full() { return b.CreateICmpEQ(active, b.getInt32(~0U)); }
  Value* first_active() {
    return b.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, active, b.getTrue());
  }
  /// `count` elements of a vector, from `first` on.
  Value* slice(Value* vector, uint32_t first, uint32_t count);
  Value* concatenate(llvm::ArrayRef<Value*> vectors);

  const Request& request;
  const ir::ShapeRules rules;
  const interpreter::RegisterFile register_file;
  llvm::Module& module;
  llvm::IRBuilder<> b;
  const Semantics semantics;
  llvm::Function* const function;
  Value* const frame;
  Value* const state;

  std::array<Value*, 3> block_position{};
  Value* warp = nullptr;
  Value* active = nullptr;  ///< A mask, never empty.
  uint32_t step = 0;        ///< Of the instruction being emitted.
  uint32_t sites = 0;       ///< How many have been allocated so far.

  /// The number of a site that covers at least one lane's bytes of an access.
  llvm::DenseMap<const ir::Instruction*, uint32_t> site_of;
  std::vector<uint32_t> reads;  ///< How often each register is read.

 private:
  std::vector<Value*> scratch_;
  llvm::DenseMap<llvm::Constant*, Value*> tables_;
};

}  // namespace softwarp::engine::jit
