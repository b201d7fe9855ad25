#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <vector>

#include "ir/function.h"

namespace softwarp::ir {

class Builder;

/// A value together with its builder, so that `a + b` emits an Add and lowering reads as
/// arithmetic.
struct Term {
  Builder* builder = nullptr;
  Value value;

  [[nodiscard]] Type type() const { return value.type; }
};

/// A Term, or an integer that takes whatever type the operation expects.
struct Argument {
  Argument(Term term) : value(term.value), typed(true) {}
  Argument(std::integral auto bits) : value{static_cast<uint64_t>(bits)} {}

  Value value;
  bool typed = false;
};

/// The fields of Instruction that apply to floating-point operations.
struct FloatMode {
  Rounding rounding = Rounding::NearestEven;
  bool flush = false;
  bool fusible = false;
};

/// Appends instructions to a function.
class Builder {
 public:
  /// Starts at the function's entry block, which it makes if there is none.
  Builder(Function& function, Registers& registers);

  BlockId add_block();
  void move_to(BlockId block) { block_ = block; }
  void set_line(uint32_t line, uint32_t source_location = 0) {
    line_ = line;
    origin_ = source_location;
  }

  Term term(Value value) { return {this, value}; }
  Term constant(Type type, uint64_t bits) { return term(Value::constant(type, bits)); }
  /// A 32-bit constant.
  Term word(uint64_t bits) { return constant(Type::B32, bits); }
  Term add_register(Type type) { return term(registers_->add(type)); }

  /// A lane-wise operation. Integer constants fold, so the result may be one of the operands.
  Term apply(Op op, std::initializer_list<Argument> arguments, FloatMode mode = {});
  void assign(Term target, Argument source);

  void emit(Instruction instruction);
  /// Emits an instruction with one result.
  Term emit(Instruction instruction, Type result);
  Term special(SpecialRegister which);
  Term load(Space space, Term address, int64_t offset, Type type);
  void store(Space space, Term address, int64_t offset, Term value);

  /// Ends the current block.
  void terminate(Instruction terminator, std::vector<BlockId> successors = {},
                 std::vector<uint64_t> cases = {});
  void jump(BlockId target) { terminate({.op = Op::Jump}, {target}); }

 private:
  Function* function_;
  Registers* registers_;
  BlockId block_ = 0;
  uint32_t line_ = 0;
  uint32_t origin_ = 0;
};

inline Term apply(Op op, Term a, FloatMode mode = {}) { return a.builder->apply(op, {a}, mode); }
inline Term apply(Op op, Term a, Argument b, FloatMode mode = {}) {
  return a.builder->apply(op, {a, b}, mode);
}
inline Term apply(Op op, Term a, Argument b, Argument c, FloatMode mode = {}) {
  return a.builder->apply(op, {a, b, c}, mode);
}

inline Term operator+(Term a, Argument b) { return apply(Op::Add, a, b); }
inline Term operator-(Term a, Argument b) { return apply(Op::Sub, a, b); }
inline Term operator-(Term a) { return a.builder->constant(a.type(), 0) - a; }
inline Term operator*(Term a, Argument b) { return apply(Op::Mul, a, b); }
inline Term operator<<(Term a, Argument b) { return apply(Op::Shl, a, b); }
/// A logical shift.
inline Term operator>>(Term a, Argument b) { return apply(Op::ShrU, a, b); }

// These also take predicates.
inline Term operator&(Term a, Argument b) {
  return apply(a.type() == Type::Pred ? Op::PredAnd : Op::And, a, b);
}
inline Term operator|(Term a, Argument b) {
  return apply(a.type() == Type::Pred ? Op::PredOr : Op::Or, a, b);
}
inline Term operator^(Term a, Argument b) {
  return apply(a.type() == Type::Pred ? Op::PredXor : Op::Xor, a, b);
}
inline Term operator~(Term a) { return a ^ -1; }

inline Term equal(Term a, Argument b) { return apply(Op::Equal, a, b); }
inline Term not_equal(Term a, Argument b) { return apply(Op::NotEqual, a, b); }
/// a < b, unsigned.
inline Term below(Term a, Argument b) { return apply(Op::LessU, a, b); }
inline Term is_negative(Term a) { return apply(Op::LessS, a, 0); }

/// `otherwise` takes the type of `then`; two integers give 32 bits.
inline Term select(Term condition, Argument then, Argument otherwise) {
  return condition.builder->apply(Op::Select, {then, otherwise, condition});
}

/// To 32 or 64 bits, by truncation or extension.
Term resize(Term a, Type type, bool is_signed = false);
/// The `width` bits of `a` from bit `low` up, extended to a's type.
Term extract(Term a, uint32_t low, uint32_t width, bool is_signed = false);
/// Clamps a signed value to [low, high].
Term clamp(Term a, int64_t low, int64_t high);

}  // namespace softwarp::ir
