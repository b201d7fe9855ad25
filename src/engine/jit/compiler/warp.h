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
/// Blocks run in the interpreter's order, each under the mask of the lanes that wait for it. What
/// needs lanes to wait in any other way hands the whole block over to the interpreter.
class WarpEmitter {
 public:
  /// Where a warp stands, as a number: these, or else a barrier.
  static constexpr uint32_t kAtStart = 0;
  static constexpr uint32_t kGone = 1;

  /// Where the code goes when the warp stops. `point` says where it stands then.
  struct Exits {
    llvm::AllocaInst* point;
    llvm::AllocaInst* votes;       ///< For the barrier that warps are arriving at.
    llvm::AllocaInst* last_votes;  ///< Of the one that has completed.
    BasicBlock* stopped;
    BasicBlock* handed_over;
    BasicBlock* abandoned;  ///< Another block has faulted.
  };

  WarpEmitter(Context& context, const ir::Divergence& divergence);

  /// The code that runs a warp on from `point`. `state` is the warp's own.
  void emit_run(Value* point, Value* state, const Exits& exits);
  /// After emit_run: the code that gives the interpreter a warp that stands at `point`, and then
  /// goes to `done`. `released` says whether its barrier has completed.
  void emit_release(Value* point, Value* state, Value* released, BasicBlock* done);

  [[nodiscard]] uint32_t state_bytes() const { return registers_.state_bytes(); }

 private:
  struct Place {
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
  /// Lanes that go to a block.
  using Departures = std::map<ir::BlockId, Value*>;

  [[nodiscard]] const ir::Instruction& instruction_at(Place place) const;
  [[nodiscard]] uint32_t step_of(Place place) const;
  Value* all_lanes();

  void begin_block(ir::BlockId id);
  void emit_block(ir::BlockId id);
  void emit_serial(const ir::SerialLoop& loop);
  void emit_instruction(Place place, InstructionEmitter& emitter);
  void emit_terminator(Place place);
  void emit_dispatch(Place place, const Lanes& value);
  /// Leaves a block. `certain` says that the one departure has lanes.
  void proceed(ir::BlockId from, const Departures& departures, bool certain);
  void go_to(ir::BlockId from, ir::BlockId target) { proceed(from, {{target, c_.active}}, true); }

  void emit_barrier(Place place, Operands operands);
  Lanes last_votes();
  void restore(Place barrier, Value* state);
  void require_members(Place place, const Lanes& members);
  void use_patience(Place place);
  /// Hands over unless `condition` holds.
  void require(Place place, Value* condition);
  void hand_over(Place place);

  Context& c_;
  llvm::IRBuilder<>& b_;
  const ir::Kernel& kernel_;
  const ir::Divergence& divergence_;
  Fallback fallback_;
  Registers registers_;
  const std::vector<ir::SerialLoop> serial_loops_;
  std::vector<Labels> labels_;
  llvm::AllocaInst* alive_;
  llvm::AllocaInst* patience_;
  uint32_t alive_offset_;

  Exits exits_{};
  Value* state_ = nullptr;
  llvm::SwitchInst* resumption_ = nullptr;
  std::vector<Place> barriers_;
  bool has_all_lanes_ = false;  ///< Known, at this point of the block at hand.
};

}  // namespace softwarp::engine::jit
