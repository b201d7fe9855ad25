#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "engine/interpreter/simd.h"
#include "engine/interpreter/step.h"
#include "ir/kernel.h"

namespace softwarp::engine::interpreter {

struct Instrumentation;

/// A kernel decoded into steps, in the order of its blocks. It refers to the kernel.
class Code {
 public:
  /// `instrumentation` is null unless the kernel was lowered for the checker.
  Code(const ir::Kernel& kernel, const Instrumentation* instrumentation);

  [[nodiscard]] const Step* entry() const { return &steps_[first_steps_[kernel_->entry]]; }
  [[nodiscard]] const Step* step(uint32_t number) const { return &steps_[number]; }
  [[nodiscard]] size_t number(const Step* step) const { return step - steps_.data(); }
  [[nodiscard]] size_t step_count() const { return steps_.size(); }
  /// One past the last step, so it compares as later than all of them.
  [[nodiscard]] const Step* end() const { return steps_.data() + steps_.size(); }
  [[nodiscard]] const ir::Instruction& instruction(const Step* step) const {
    return *instructions_[step - steps_.data()];
  }
  /// "a.cu:12", or "PTX line 40" if the PTX does not say.
  [[nodiscard]] std::string source(const Step* step) const;
  /// The slots of a step that has `count` operands, which may be more than it has room for.
  [[nodiscard]] const Slot* operands(const Step* step, size_t count) const {
    return count > step->operands.size() ? &many_slots_[step->operands[0]] : step->operands.data();
  }
  [[nodiscard]] const Slot* results(const Step* step, size_t count) const {
    return count > step->results.size() ? &many_slots_[step->results[0]] : step->results.data();
  }
  [[nodiscard]] Slot operand(const Step* step, size_t index) const {
    return operands(step, instruction(step).operands.size())[index];
  }
  /// Where a Dispatch goes for `value`, or null.
  [[nodiscard]] const Step* dispatch_target(const Step* step, uint64_t value) const;

  [[nodiscard]] const SimdLevel& simd() const { return *simd_; }
  [[nodiscard]] const std::byte* constants() const { return constants_.front().bytes.data(); }
  [[nodiscard]] uint32_t register_bytes() const { return register_bytes_; }
  [[nodiscard]] uint32_t live_registers() const { return live_registers_; }
  /// Whether a block may wait for another.
  [[nodiscard]] bool may_wait() const { return may_wait_; }
  /// Whether a block has state besides its registers and memory: asynchronous work or named
  /// barriers.
  [[nodiscard]] bool is_asynchronous() const { return is_asynchronous_; }

  // For an instrumented kernel.
  [[nodiscard]] const Instrumentation* instrumentation() const { return instrumentation_; }
  /// What the step would do without the checker.
  [[nodiscard]] Handler plain_handler(const Step* step) const {
    return plain_handlers_[step - steps_.data()];
  }

 private:
  struct alignas(64) ConstantRow {
    std::array<std::byte, size_t{4} * kWarpSize> bytes;
  };

  Slot add_constant(ir::Value constant);
  void instrument_steps();

  const ir::Kernel* kernel_;
  const Instrumentation* instrumentation_;
  const SimdLevel* simd_;
  std::vector<Step> steps_;
  std::vector<const ir::Instruction*> instructions_;
  std::vector<Slot> many_slots_;
  std::vector<uint32_t> first_steps_;
  std::vector<ConstantRow> constants_;
  uint32_t register_bytes_ = 0;
  uint32_t live_registers_ = 0;
  bool may_wait_ = false;
  bool is_asynchronous_ = false;
  std::vector<Handler> plain_handlers_;
};

}  // namespace softwarp::engine::interpreter
