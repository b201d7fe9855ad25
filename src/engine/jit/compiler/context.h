#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/Analysis/InstSimplifyFolder.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "engine/interpreter/register_file.h"
#include "engine/jit/abi.h"
#include "engine/jit/compiler/semantics.h"
#include "engine/jit/compiler/target.h"
#include "engine/jit/request.h"
#include "engine/jit/state_layout.h"
#include "ir/plan/plan.h"

namespace softwarp::engine::jit {

using ir::kWarpSize;
using llvm::BasicBlock;
using llvm::Value;
using Values = llvm::SmallVector<Value*, 4>;
/// It simplifies as it goes, which is sound only because no phi is ever left incomplete.
using Builder = llvm::IRBuilder<llvm::InstSimplifyFolder>;

/// For alias analysis: memory of two different kinds never overlaps, unless one is Any.
enum class Memory : uint8_t { Any, Global, Shared, Local, Invariant, State, Frame };
constexpr Memory memory_of(ir::Space space) { return static_cast<Memory>(space); }
static_assert(memory_of(ir::Space::Generic) == Memory::Any &&
              memory_of(ir::Space::Param) == Memory::Invariant);

class Guard;

/// The code that is being emitted for a warp, and what is known there.
struct Position {
  Value* frame = nullptr;
  Value* state = nullptr;
  /// Runs once for the thread block, before the region's warps. It has its terminator.
  BasicBlock* preheader = nullptr;
  Guard* guard = nullptr;  ///< Null, except in a region's interior version.
  /// In the preheader: whether any thread runs the basic block. Null if that is unknown there.
  Value* reached = nullptr;

  Value* warp = nullptr;    ///< A constant, where the loop over warps is unrolled.
  Value* thread = nullptr;  ///< Its index in the block, if threads run one by one.
  Value* homes = nullptr;
  Value* active = nullptr;                 ///< A mask, never empty.
  const ir::ThreadSet* threads = nullptr;  ///< No other thread is active.
  bool in_loop = false;                    ///< In one that stays within the region.
  Value* site = nullptr;                   ///< In the function for an access, its parameter.
};

/// The state that all parts of the code generator share, and helpers over LLVM's IRBuilder.
class Context : public Position {
 public:
  Context(const Request& wanted, const Target& cpu, llvm::Module& output);

  [[nodiscard]] llvm::IntegerType* scalar_type(ir::Type type);
  [[nodiscard]] llvm::Type* lanes_of(llvm::Type* scalar) const { return vector_of(scalar, width); }
  [[nodiscard]] static llvm::Type* vector_of(llvm::Type* scalar, size_t count);
  Value* splat(Value* scalar) { return b.CreateVectorSplat(width, scalar); }
  /// A vector as it is, and a scalar in every lane.
  Value* as_lanes(Value* value) { return value->getType()->isVectorTy() ? value : splat(value); }
  /// How many lanes one of the CPU's vectors holds. Narrow elements count as words.
  [[nodiscard]] uint32_t vector_lanes(uint32_t element_bytes) const {
    return std::min(width, target.traits.vector_bytes / std::max(element_bytes, 4U));
  }
  Value* plus(Value* value, int64_t offset);
  llvm::Constant* words(llvm::ArrayRef<uint32_t> values);
  /// Read-only memory with these contents.
  Value* table(llvm::Constant* contents);
  /// `count` elements of a vector, from `first` on.
  Value* slice(Value* vector, uint32_t first, uint32_t count);
  Value* concatenate(llvm::ArrayRef<Value*> vectors);
  /// Repeats a vector of `width` lanes until it has 32 lanes.
  Value* to_full_warp(Value* vector);

  /// Between a 32-bit mask and a vector of bits.
  Value* to_bits(Value* mask);
  Value* to_mask(Value* bits);
  Value* is_full() { return b.CreateICmpEQ(active, b.getInt32(ir::low_mask(width))); }
  Value* first_active();

  /// Loads a field of the Frame that is invariant while the code runs.
  Value* frame_constant(size_t offset, llvm::Type* type);
  Value* frame_pointer(size_t offset) { return frame_constant(offset, b.getPtrTy()); }
  Value* at(Value* pointer, int64_t offset) { return at(pointer, b.getInt64(offset)); }
  Value* at(Value* pointer, Value* offset) { return b.CreatePtrAdd(pointer, offset); }
  Value* load(llvm::Type* type, Value* pointer, Memory memory = Memory::Any);
  void store(Value* value, Value* pointer, Memory memory = Memory::Any);
  void set_memory(llvm::Instruction* access, Memory memory);
  /// Where the state holds a warp's registers.
  Value* homes_of(Value* warp_index);
  /// The state's control words.
  Value* load_control(uint32_t offset) {
    return load(b.getInt32Ty(), at(state, offset), Memory::State);
  }
  void store_control(Value* word, uint32_t offset) {
    store(word, at(state, offset), Memory::State);
  }
  /// Calls the function in a field of the Frame, with the frame and the warp before `arguments`.
  void call_back(size_t offset, llvm::ArrayRef<Value*> arguments);

  /// Adds a function to the module, and goes on at its start.
  llvm::Function* begin_function(llvm::Type* result, llvm::ArrayRef<llvm::Type*> parameters);
  /// A local variable, which ends up in registers.
  llvm::AllocaInst* variable(llvm::Type* type);
  Value* get(llvm::AllocaInst* from) { return b.CreateLoad(from->getAllocatedType(), from); }
  /// Stack memory for 32 lanes of up to 32 bytes, to be used within one instruction.
  Value* scratch(size_t number);

  BasicBlock* new_block();
  /// Ends the current block with a jump to a new one, and returns that.
  BasicBlock* begin_block();
  /// Goes back to `head` if `again` holds.
  void end_loop(Value* again, BasicBlock* head);
  enum class BranchHint : uint8_t { None, Likely };
  /// An if-else whose sides give values of the same types.
  Values if_else(Value* condition, BranchHint hint, llvm::function_ref<Values()> then,
                 llvm::function_ref<Values()> otherwise);
  /// Runs `rarely` if `condition` does not hold.
  void unless(Value* condition, llvm::function_ref<void()> rarely);
  /// Continues if `condition` holds, and otherwise takes an unlikely branch to `elsewhere`.
  void expect(Value* condition, BasicBlock* elsewhere);
  /// Runs `body(index)` for each set bit of a mask that is not empty, from the lowest up.
  void for_each_bit(Value* mask, llvm::function_ref<void(Value*)> body);

  /// Whether an access may have instructions of its own for each lane. They beat the CPU's gathers,
  /// but cost compile time, so a kernel has only so many.
  [[nodiscard]] bool may_unroll_lanes() const { return unrolled_lanes < kMaxUnrolledLanes; }
  /// Whether the access goes to a private copy wherever its site has one.
  [[nodiscard]] bool may_be_private(const ir::Instruction& access) const;

  /// Whether the value is available in the preheader.
  [[nodiscard]] bool is_hoisted(const Value* value) const;
  /// Emits branch-free code: in the preheader if all its `inputs` are there, and else here.
  Value* hoist(llvm::ArrayRef<Value*> inputs, llvm::function_ref<Value*()> compute);
  /// Whether the interior version can assume something about these values.
  [[nodiscard]] bool can_assume(llvm::ArrayRef<Value*> inputs) const;

  [[nodiscard]] std::optional<uint32_t> fixed_warp() const;
  /// The warps that the code is for, of those that have any of `among`.
  [[nodiscard]] llvm::SmallVector<uint32_t, 8> warps_among(const ir::ThreadSet& among) const;
  /// What `value(warp)` gives for this warp: a constant, arithmetic or a load from a table.
  Value* per_warp(llvm::IntegerType* type, const ir::ThreadSet& among,
                  llvm::function_ref<int64_t(uint32_t)> value);
  /// A table's values for this warp's lanes, plus a scalar.
  Value* per_lane(const ir::ThreadTable* offsets, Value* base);

  const Request& request;
  const Target& target;
  ir::Plan plan;
  const ir::Divergence& divergence;
  const StateLayout layout;
  const interpreter::RegisterFile register_file;
  const std::vector<uint32_t> reads;  ///< How often each register is read.
  const bool reduces_privately;       ///< See PrivateReductions.
  /// The lanes of a vector. A block of a few threads does not pay for 32.
  const uint32_t width;
  llvm::Module& module;
  Builder b;
  const Semantics semantics;
  size_t unrolled_lanes = 0;

 private:
  static constexpr size_t kMaxUnrolledLanes = 1280;

  llvm::DenseMap<std::pair<llvm::Function*, size_t>, Value*> scratch_;
  llvm::DenseMap<llvm::Constant*, Value*> tables_;
  std::vector<llvm::MDNode*> alias_tags_;
  std::vector<uint32_t> original_reads_;
};

}  // namespace softwarp::engine::jit
