#include <utility>

#include "ptx/instructions/operations.h"
#include "ptx/instructions/rules.h"
#include "ptx/lower/instruction.h"

// PTX ISA, "Comparison and Selection Instructions", with the half precision ones.

namespace softwarp::ptx {
namespace {

constexpr std::string_view kFloatComparisons = "eq ne lt le gt ge equ neu ltu leu gtu geu num nan";
constexpr std::string_view kComparableTypes =
    "b16 b32 b64 u16 u32 u64 s16 s32 s64 f32 f64 f16 f16x2 bf16 bf16x2";
constexpr std::string_view kSelectableTypes = "b16 b32 b64 u16 u32 u64 s16 s32 s64 f32 f64";

Term compare_floats(std::string_view relation, Term a, Term b, ir::FloatMode mode) {
  if (is_among(relation, "nan num")) {
    const Term unordered = apply(Op::Unordered, a, b);
    return relation == "nan" ? unordered : ~unordered;
  }
  if (is_among(relation, "eq neu")) {
    const Term same = apply(Op::FloatEqual, a, b, mode);
    return relation == "eq" ? same : ~same;
  }
  if (is_among(relation, "ne equ")) {
    const Term less = apply(Op::FloatLess, a, b, mode);
    const Term differ = less | apply(Op::FloatLess, b, a, mode);
    return relation == "ne" ? differ : ~differ;
  }
  // An unordered comparison negates the opposite ordered one: ltu is "not ge".
  if (is_among(relation, "gt ge ltu leu")) std::swap(a, b);
  const Op op = is_among(relation, "lt gt leu geu") ? Op::FloatLess : Op::FloatLessEqual;
  const Term ordered = apply(op, a, b, mode);
  return relation.ends_with('u') ? ~ordered : ordered;
}

/// The comparison of operands 1 and 2, and the optional logic that joins operand 3 to it.
class Comparison {
 public:
  explicit Comparison(Instruction& in)
      : in_(in), type_(in.take_type(kComparableTypes)), logic_(in.take_any("and or xor")) {}

  /// One predicate for each element.
  std::vector<Term> compare() {
    const std::string_view relation =
        in_.take_one(type_.is_float() ? kFloatComparisons : kIntegerComparisons);
    const bool flushes = in_.take_flush() && type_.is_float() && type_ != kF64;
    Term a = in_.read(1, type_);
    Term b = in_.read(2, type_);
    if (!type_.is_float()) return {compare_integers(relation, a, b, type_.is_signed())};
    if (flushes && type_.is_half()) {
      a = flush_bits(a, type_);
      b = flush_bits(b, type_);
    }
    std::vector<Term> results = widen_elements(a, type_);
    const std::vector<Term> right = widen_elements(b, type_);
    for (size_t i = 0; i < results.size(); ++i) {
      results[i] = compare_floats(relation, results[i], right[i], {.flush = flushes});
    }
    return results;
  }

  Term join(Term test) { return logic_.empty() ? test : combine(logic_, test, in_.read(3, kPred)); }

 private:
  Instruction& in_;
  Type type_;
  std::string_view logic_;
};

void set_predicate(Instruction& in) {
  const bool is_one_half = in.has("f16") || in.has("bf16");
  Comparison comparison(in);
  const std::vector<Term> tests = comparison.compare();
  if (is_one_half && in.operand(0).kind == Operand::Kind::Pair) {
    in.reject(in.position(), "setp on a scalar f16 or bf16 has only one result");
  }
  const Term first = comparison.join(tests[0]);
  in.write_pair(0, kPred, first, comparison.join(tests.size() == 2 ? tests[1] : ~tests[0]));
}

void set(Instruction& in) {
  const Type result = in.take_type("u16 s16 u32 s32 f32 f16 f16x2 bf16 bf16x2");
  Comparison comparison(in);
  const std::vector<Term> tests = comparison.compare();
  uint64_t truth = low_bits(result.bits / static_cast<uint32_t>(tests.size()));
  if (result.is_float()) truth = result.kind == Type::Kind::BFloat ? 0x3f80 : 0x3c00;
  if (result == kF32) truth = 0x3f80'0000;
  Term d = select(comparison.join(tests[0]), truth, 0);
  if (tests.size() == 2) d = d | select(comparison.join(tests[1]), truth << 16, 0);
  in.write(0, result, d);
}

void write_choice(Instruction& in, Type type, Term first) {
  const Term a = in.read_bits(in.operand(1), type);
  in.write(0, type, select(first, a, in.read_bits(in.operand(2), type)));
}

void select_by_predicate(Instruction& in) {
  const Type type = in.take_type(kSelectableTypes);
  write_choice(in, type, in.read(3, kPred));
}

void select_by_sign(Instruction& in) {
  const Type type = in.take_type(kSelectableTypes);
  const Type tested = in.take_type("s32 f32");
  const ir::FloatMode mode{.flush = tested == kF32 && in.take_flush()};
  const Op op = tested == kF32 ? Op::FloatLessEqual : Op::LessEqualS;
  write_choice(in, type, apply(op, in.builder.word(0), in.read(3, tested), mode));
}

}  // namespace

Rules compare_rules() {
  return {{"setp", set_predicate},
          {"set", set},
          {"selp", select_by_predicate},
          {"slct", select_by_sign}};
}

}  // namespace softwarp::ptx
