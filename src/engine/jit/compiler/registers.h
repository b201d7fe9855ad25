#pragma once

#include <unordered_map>
#include <vector>

#include "engine/jit/compiler/fallback.h"
#include "engine/jit/compiler/lanes.h"
#include "ir/analysis/divergence.h"

namespace softwarp::engine::jit {

/// A warp's registers: variables that LLVM turns into values, and their copies across a barrier.
class Registers {
 public:
  Registers(Context& context, const ir::Divergence& divergence, Fallback& fallback);

  /// Forgets the values of the previous block, which may not have run.
  void begin_block() {
    latest_.clear();
    fallback_.forget_slots();
  }
  Lanes read(ir::Value value);
  /// As the variable has it, for inactive lanes too.
  Lanes read_all_lanes(uint32_t number);
  void write(ir::BlockId block, uint32_t number, const Lanes& value);

  /// Gives a register that is read before it is written some value that fits its shape.
  void initialise(uint32_t number);
  /// Says that no lane needs the value, so that LLVM keeps nothing for it.
  void discard(uint32_t number);

  /// `state` is the warp's own.
  void save(uint32_t number, Value* state);
  /// Brings back registers that were saved, or that are cheaper to compute again.
  void restore(const ir::IdSet& numbers, Value* state);
  /// Reserves bytes in each warp's state, and returns their offset.
  uint32_t reserve_state(uint32_t bytes);
  [[nodiscard]] uint32_t state_bytes() const { return state_bytes_; }

 private:
  struct Home {
    std::vector<llvm::AllocaInst*> variables;
    std::vector<uint32_t> state_offsets;
  };

  Home& home(uint32_t number);
  const std::vector<uint32_t>& state_offsets(uint32_t number);
  void assign(uint32_t number, const Values& parts);
  [[nodiscard]] bool is_recomputed(uint32_t number) const;
  Lanes recompute(ir::Value value);

  Context& c_;
  const ir::Divergence& divergence_;
  Fallback& fallback_;
  std::unordered_map<uint32_t, Home> homes_;
  std::unordered_map<uint32_t, Lanes> latest_;
  uint32_t state_bytes_ = 0;
};

}  // namespace softwarp::engine::jit
