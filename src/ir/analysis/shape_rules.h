#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "ir/analysis/shape.h"
#include "ir/assumptions.h"
#include "ir/function.h"
#include "ir/thread_order.h"

namespace softwarp::ir {

/// The shape of one result of an instruction, and how compiled code gets its base.
struct Inference {
  enum class Rule : uint8_t {
    /// The operation is applied to the operands' bases.
    OnBases,
    /// It is applied to one lane, since all lanes that can be active give the same.
    OnOneLane,
    /// The result is `operand` itself.
    Copy,
    // The rest are guesses. The first three check the two ends of `operand`'s extent.
    /// OnBases, if extending `operand` does not wrap.
    Extension,
    /// Copy, if a minimum or a maximum picks `operand` at both ends.
    Unclamped,
    /// The operation is monotonic, and the results at the ends differ as the shape says.
    Monotonic,
    /// Copy, if a selection picks `operand` in all lanes.
    Selected,
    /// OnBases, if a selection picks the same side in all lanes.
    SelectedAlike,
  };

  Shape shape;
  Rule rule = Rule::OnBases;
  uint8_t operand = 0;
};

/// The transfer functions of the shape analysis. Here and in all that builds on them, threads are
/// numbered by the lanes that `order` puts them in.
class ShapeRules {
 public:
  explicit ShapeRules(Assumptions assumptions, ThreadOrder order = {});
  ShapeRules(const ShapeRules&) = delete;
  ShapeRules& operator=(const ShapeRules&) = delete;
  ~ShapeRules() = default;

  [[nodiscard]] const Assumptions& assumptions() const { return assumptions_; }
  [[nodiscard]] const ThreadOrder& order() const { return order_; }
  [[nodiscard]] const ThreadSet& all_threads() const { return all_threads_; }
  [[nodiscard]] uint32_t warps() const { return (threads_ + kWarpSize - 1) / kWarpSize; }

  /// Where an instruction runs, and what for.
  struct Use {
    const ThreadSet& threads;  ///< No other thread executes it.
    bool feeds_address;        ///< Only then is an Interior guess worth its check.
    size_t result = 0;
    /// Whether a guess may be about the whole block, because it will be tested once for all warps.
    bool guesses_for_block = false;
  };
  Inference apply(const Instruction& instruction, std::span<const Shape> operands, const Use& use);

 private:
  using Operands = std::span<const Shape>;

  /// Sets the offsets to what `value(thread)` gives, less the first thread's.
  template <class Function>
  Shape with_offsets(Shape shape, Function value);

  Shape special(SpecialRegister which);
  [[nodiscard]] Shape loaded(const Instruction& load, const Shape& address, const Use& use) const;
  Inference lane_op(Op op, Operands operands, const Use& use);
  std::optional<Inference> integer_op(Op op, Operands operands, const Use& use);
  std::optional<Inference> linear(Op op, Operands operands);
  std::optional<Inference> on_low_bits(Op op, Operands operands);

  const Assumptions assumptions_;
  const ThreadOrder order_;
  const uint32_t threads_;
  ThreadSet all_threads_{};
  ThreadTables tables_;
};

}  // namespace softwarp::ir
