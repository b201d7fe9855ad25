#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "ir/builder.h"
#include "ptx/lower/half_fma.h"
#include "ptx/lower/kernel_lowering.h"
#include "ptx/lower/scopes.h"
#include "ptx/syntax/body.h"

namespace softwarp::ptx {

ir::Function lower_function(KernelLowering& kernel, const Signature& signature);

/// A place in memory.
struct Address {
  ir::Space space;
  ir::Term base;
  int64_t offset = 0;

  [[nodiscard]] ir::Term sum() const { return base + offset; }
};

/// The state of lowering one function: its blocks, names and frame.
class FunctionLowering {
 public:
  FunctionLowering(KernelLowering& owner, const Signature& head, ir::Function& function);

  void run(const std::vector<Statement>& body);

  /// Ends the current block, and continues in a new one that has no predecessor yet.
  void terminate(ir::Instruction terminator, std::vector<ir::BlockId> successors = {},
                 std::vector<uint64_t> cases = {});
  /// Where `ret` goes.
  [[nodiscard]] ir::BlockId epilogue() const { return epilogue_; }
  /// CC.CF, as 0 or 1.
  [[nodiscard]] ir::Term carry_flag() const { return carry_flag_; }

  [[nodiscard]] const Label& label(const Operand& name) const;
  /// The place of the variable, or the address of the function, that an operand names.
  std::optional<Address> locate(const Operand& name);

  /// An address as a program sees it. In a cluster, one in shared memory includes the block's rank.
  ir::Term address_value(const Address& address);

  /// Calls pass 32-bit words. These read and write a register or a frame variable that way.
  std::vector<ir::Value> to_words(const Symbol& symbol);
  void from_words(const Symbol& symbol, std::span<const ir::Value> words);

  KernelLowering& kernel;
  const Signature& signature;
  ir::Builder builder;
  Scopes scopes;
  HalfFmaContraction half_fma;

 private:
  void declare(const Variable& variable);
  void lower_scope(const std::vector<Statement>& body);
  void lower_guarded(const Statement& statement);
  void emit_prologue(ir::BlockId body);
  void emit_epilogue();
  Address locate_shared(const Variable& variable);

  ir::Function& function_;
  ir::BlockId epilogue_;
  ir::Term carry_flag_;
  ir::Term frame_;
  ir::Term callers_stack_;
  uint32_t frame_used_ = 0;
  uint32_t frame_bytes_ = 0;
  uint32_t frame_alignment_ = 16;
  std::vector<std::pair<uint32_t, uint32_t>>
      checked_locals_;  ///< The offset and size of each variable.
};

/// How many 32-bit words it takes to pass this variable in a call.
size_t word_count(const Variable& variable);

}  // namespace softwarp::ptx
