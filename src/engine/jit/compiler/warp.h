#pragma once

#include <map>
#include <vector>

#include "engine/jit/compiler/instructions.h"
#include "engine/jit/compiler/registers.h"
#include "ir/analysis/divergence.h"
#include "ir/analysis/serial_loops.h"

namespace softwarp::engine::jit {

/// Emits a kernel's control flow for one warp, from its start or a barrier to the next or its end.
///
/// Blocks run in the interpreter's order, each under the mask of the lanes that wait for it. If
/// lanes have to wait in any other way, the code deoptimises: it copies the live registers to the
/// interpreter, which finishes the thread block.
class WarpEmitter {
 public:
  /// A warp's resume point is one of these, or a higher number for each barrier.
  static constexpr uint32_t kAtEntry = 0;
  static constexpr uint32_t kExited = 1;

  /// Where the code goes when the warp stops. `point` then holds its resume point.
  struct Exits {
    llvm::AllocaInst* point;
    llvm::AllocaInst* votes;       ///< For the barrier that warps are arriving at.
    llvm::AllocaInst* last_votes;  ///< Of the one that has completed.
    BasicBlock* stopped;
    BasicBlock* deoptimised;
    BasicBlock* abandoned;  ///< Another block has faulted.
  };

  WarpEmitter(Context& context, const ir::Divergence& divergence);

  /// Emits the code that resumes a warp at `point`. `state` is this warp's part.
  void emit_run(Value* point, Value* state, const Exits& exits);
  /// After emit_run: emits the code that passes a warp that is suspended at `point` to the
  /// interpreter, and then goes to `done`. `released` says whether its barrier has completed.
  void emit_deoptimise_suspended(Value* point, Value* state, Value* released, BasicBlock* done);

  [[nodiscard]] uint32_t state_bytes() const { return registers_.state_bytes(); }

 private:
  struct Position {
    ir::BlockId block;
    size_t position;
  };
  struct Labels {
    BasicBlock* test;  ///< Goes on to a later block if no lane waits for this one.
    BasicBlock* body;
    BasicBlock* serial;  ///< If not null, tried before the body on entering its loop.
    llvm::AllocaInst* lanes;
    uint32_t first_step;
  };
  /// For each successor, the mask of the lanes that branch to it.
  using EdgeMasks = std::map<ir::BlockId, Value*>;

  [[nodiscard]] const ir::Instruction& instruction_at(Position place) const;
  [[nodiscard]] uint32_t step_of(Position place) const;
  Value* all_lanes();

  void begin_block(ir::BlockId id);
  void emit_block(ir::BlockId id);
  void emit_serial(const ir::SerialLoop& loop);
  void emit_instruction(Position place, InstructionEmitter& emitter);
  void emit_terminator(Position place);
  void emit_dispatch(Position place, const Lanes& value);
  /// Leaves a block for the earliest one at which lanes wait. `certain` says that there is one
  /// edge, and that its mask is not empty.
  void leave_block(ir::BlockId from, const EdgeMasks& edges, bool certain);
  void go_to(ir::BlockId from, ir::BlockId target) {
    leave_block(from, {{target, c_.active}}, true);
  }

  void emit_barrier(Position place, Operands operands);
  Lanes last_votes();
  void restore(Position barrier, Value* state);
  void deoptimise_unless_converged(Position place, const Lanes& members);
  void spend_spin_budget(Position place);
  /// Deoptimises unless `condition` holds.
  void deoptimise_unless(Position place, Value* condition);
  void deoptimise(Position place);

  Context& c_;
  llvm::IRBuilder<>& b_;
  const ir::Kernel& kernel_;
  const ir::Divergence& divergence_;
  Fallback fallback_;
  Registers registers_;
  const std::vector<ir::SerialLoop> serial_loops_;
  std::vector<Labels> labels_;
  llvm::AllocaInst* alive_;
  llvm::AllocaInst* spin_budget_;
  uint32_t alive_offset_;

  Exits exits_{};
  Value* state_ = nullptr;
  llvm::SwitchInst* resumption_ = nullptr;
  std::vector<Position> barriers_;
  bool has_all_lanes_ = false;  ///< Whether all live lanes are known to be active here.
};

}  // namespace softwarp::engine::jit
