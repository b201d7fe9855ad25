#pragma once

#include <unordered_map>
#include <vector>

#include "engine/jit/compiler/fallback.h"
#include "engine/jit/compiler/lanes.h"
#include "ir/analysis/divergence.h"

namespace softwarp::engine::jit {

/// A warp's registers: allocas that LLVM promotes to SSA values, and their saved copies across a
/// barrier.
class Registers {
 public:
  Registers(Context& context, const ir::Divergence& divergence, Fallback& fallback);

  /// Forgets the values of the previous block, which may not have run.
  void begin_block() {
    latest_.clear();
    fallback_.forget_slots();
  }
  Lanes read(ir::Value value);
  /// The value in the register's alloca, which is valid for inactive lanes too.
  Lanes read_all_lanes(uint32_t number);
  void write(ir::BlockId block, uint32_t number, const Lanes& value);

  /// Gives a register that is read before it is written some value that fits its shape.
  void initialise(uint32_t number);
  /// Says that no lane needs the value, so that LLVM keeps nothing for it.
  void discard(uint32_t number);

  /// Saves a register before a barrier, unless it is rematerialisable. `state` is this warp's part.
  void save(uint32_t number, Value* state);
  /// Reloads or rematerialises registers after a barrier.
  void restore(const ir::IdSet& numbers, Value* state);
  /// Reserves bytes in each warp's state, and returns their offset.
  uint32_t reserve_state(uint32_t bytes);
  [[nodiscard]] uint32_t state_bytes() const { return state_bytes_; }

 private:
  struct Storage {
    std::vector<llvm::AllocaInst*> variables;
    std::vector<uint32_t> state_offsets;
  };

  Storage& storage(uint32_t number);
  const std::vector<uint32_t>& state_offsets(uint32_t number);
  void assign(uint32_t number, const Values& parts);
  [[nodiscard]] bool is_rematerialised(uint32_t number) const;
  Lanes rematerialise(ir::Value value);

  Context& c_;
  const ir::Divergence& divergence_;
  Fallback& fallback_;
  std::unordered_map<uint32_t, Storage> storage_;
  std::unordered_map<uint32_t, Lanes> latest_;
  uint32_t state_bytes_ = 0;
};

}  // namespace softwarp::engine::jit
