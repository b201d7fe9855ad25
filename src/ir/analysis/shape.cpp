#include "ir/analysis/shape.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <vector>

#include "ir/lane_op.h"

namespace softwarp::ir {
namespace {

Shape uniform_if(bool uniform, Type type) {
  return uniform ? Shape::uniform(type) : Shape::varying(type);
}

std::optional<uint64_t> constant_of(const Shape& shape) {
  if (shape.type == Type::B64) return shape.wide.constant;
  return shape.word.constant();
}

/// What a change in one operand of a 64-bit operation is multiplied by, if that is a constant.
std::optional<uint64_t> slope(Op op, std::span<const Shape> operands, size_t index) {
  const std::optional<uint64_t> other =
      operands.size() > 1 && index < 2 ? constant_of(operands[1 - index]) : std::nullopt;
  switch (op) {
    case Op::Move:
    case Op::Add:
    case Op::ZeroExtend:
    case Op::SignExtend: return 1;
    case Op::Sub: return index == 0 ? 1 : ~uint64_t{0};
    case Op::Mad: return index == 2 ? 1 : other;
    case Op::Mul:
    case Op::MulWideU: return other;
    case Op::MulWideS:
      if (!other) return std::nullopt;
      return int64_t{static_cast<int32_t>(*other)};
    case Op::Shl:
      if (index != 0 || !other || *other >= 64) return std::nullopt;
      return uint64_t{1} << *other;
    default: return std::nullopt;
  }
}

bool forms_addresses(Op op) {
  constexpr std::array kOps{Op::Move, Op::Add,        Op::Sub,        Op::Mul,      Op::Mad,
                            Op::Shl,  Op::ZeroExtend, Op::SignExtend, Op::MulWideU, Op::MulWideS};
  return std::ranges::count(kOps, op) != 0;
}

Shape loaded(const Instruction& load, const Shape& address) {
  // A uniform address gives a uniform value, except in local memory, which is private to each lane
  // and which a generic address may point to. Ordered global loads are made lane by lane.
  const bool is_shared_by_lanes = load.space != Space::Local && load.space != Space::Generic &&
                                  (!load.ordered || load.space == Space::Shared);
  Shape shape = uniform_if(is_shared_by_lanes && address.is_uniform(), load.results[0].type);
  if (load.element_bytes < 4) {
    shape.word.low = 0;
    shape.word.high = (1 << 8 * load.element_bytes) - 1;
  }
  return shape;
}

}  // namespace

Shape Shape::of(Value constant) {
  Shape shape{constant.type};
  const auto bits = static_cast<uint32_t>(constant.bits);
  if (constant.type == Type::B32) {
    shape.word = AffineForm::exactly(bits);
    shape.nan = std::isnan(std::bit_cast<float>(bits)) ? Nan::Exact : Nan::Absent;
  } else if (constant.type == Type::B64 && !may_be_host_address(constant.bits)) {
    shape.wide.constant = constant.bits;
  }
  return shape;
}

Shape Shape::varying(Type type) {
  if (type == Type::B64) return {.type = type, .wide = {.varies = true}};
  return {type, AffineForm::varying()};
}

bool Shape::is_uniform() const {
  return word.is_uniform() && !wide.varies && !wide.per_row && wide.scale == 0;
}

ShapeRules::ShapeRules(Dim3 block)
    : block_(block),
      row_lanes_((block.x == 8 || block.x == 16) && block.volume() > block.x ? block.x
                                                                             : kWarpSize) {
  for (uint32_t number = 0; number < 3; ++number) {
    const auto [divisor, modulus] = axis(number);
    for (uint32_t first = 0; first < block.volume(); first += kWarpSize) {
      std::array<uint32_t, kWarpSize> ids{};
      for (uint32_t l = 0; l < kWarpSize; ++l) {
        ids[l] = modulus != 0 ? (first + l) / divisor % modulus : (first + l) / divisor;
      }
      const AffineForm form = AffineForm::exactly(ids);
      thread_ids_[number] = first == 0 ? form : ir::join(thread_ids_[number], form, row_lanes_);
    }
  }
}

ShapeRules::Axis ShapeRules::axis(uint32_t number) const {
  const std::array sizes{block_.x, block_.y, block_.z};
  const uint32_t divisor =
      std::reduce(sizes.begin(), sizes.begin() + number, 1U, std::multiplies());
  const bool outermost = sizes[number] > 1 && uint64_t{divisor} * sizes[number] == block_.volume();
  return {divisor, outermost ? 0 : sizes[number]};
}

Shape ShapeRules::special(SpecialRegister which) const {
  const auto number = static_cast<uint32_t>(which);
  if (which <= SpecialRegister::ThreadZ) return {Type::B32, thread_ids_[number]};
  if (which <= SpecialRegister::BlockSizeZ) {
    return {Type::B32, AffineForm::exactly(std::array{block_.x, block_.y, block_.z}[number - 3])};
  }
  if (which != SpecialRegister::Lane) return Shape::uniform(type_of(which));
  std::array<uint32_t, kWarpSize> lanes{};
  std::iota(lanes.begin(), lanes.end(), 0);
  return {Type::B32, AffineForm::exactly(lanes)};
}

AffineForm ShapeRules::low_word(const Shape& value) const {
  if (value.wide.varies) return AffineForm::varying();
  const AffineForm base{.per_row = value.wide.per_row};
  if (value.wide.scale == 0) return base;
  const AffineForm scale = AffineForm::exactly(static_cast<uint32_t>(value.wide.scale));
  return apply_to_forms(Op::Mad, std::array{value.word, scale, base}, row_lanes_);
}

ShapeRules::Result ShapeRules::wide_result(Op op, std::span<const Shape> operands) const {
  const Result varying{Shape::varying(Type::B64)};
  if (!forms_addresses(op)) return varying;
  Result result{Shape::uniform(Type::B64)};
  Shape::Wide& wide = result.shape.wide;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Shape& operand = operands[i];
    const bool is_wide = operand.type == Type::B64;
    if (operand.wide.varies) return varying;
    if (is_wide ? operand.wide.scale == 0 : operand.word.is_uniform_in_rows(row_lanes_)) {
      wide.per_row = wide.per_row || !operand.is_uniform();
      continue;
    }
    const std::optional<uint64_t> factor = slope(op, operands, i);
    if (!factor || result.index_source) return varying;
    result.index_source = i;
    result.shape.word = operand.word;
    wide.per_row = wide.per_row || operand.wide.per_row;
    wide.scale = static_cast<int64_t>(*factor * (is_wide ? operand.wide.scale : 1));
    wide.is_signed = is_wide ? operand.wide.is_signed : op == Op::SignExtend || op == Op::MulWideS;
    if (wide.scale == 0) return varying;
  }
  return result;
}

ShapeRules::Result ShapeRules::lane_op(Op op, std::span<const Shape> operands) const {
  if (op == Op::Move) {
    return {operands[0], operands[0].wide.scale != 0 ? std::optional<size_t>(0) : std::nullopt};
  }
  const LaneOpInfo info = lane_op_info(op, operands[0].type);
  const bool uniform = std::ranges::all_of(operands, &Shape::is_uniform);
  if (info.result == Type::B64)
    return uniform ? Result{Shape::uniform(Type::B64)} : wide_result(op, operands);
  if (op == Op::LowWord) return {{Type::B32, low_word(operands[0])}};

  Shape shape = uniform_if(uniform, info.result);
  if (info.f32_result) shape.nan = Shape::Nan::Deferred;
  if (info.uses_floats || op == Op::Flush || operands[0].type == Type::B64) return {shape};
  std::vector<AffineForm> forms;
  for (const Shape& operand : operands) forms.push_back(operand.word);
  shape.word = apply_to_forms(op, forms, row_lanes_);
  if (op == Op::Select) shape.nan = std::max(operands[0].nan, operands[1].nan);
  return {shape};
}

ShapeRules::Result ShapeRules::apply(const Instruction& instruction,
                                     std::span<const Shape> operands) const {
  if (is_lane_op(instruction.op)) return lane_op(instruction.op, operands);
  const Type type = instruction.results[0].type;
  switch (instruction.op) {
    case Op::Special: return {special(static_cast<SpecialRegister>(instruction.immediate))};
    case Op::ActiveMask:
    case Op::BarrierSync: return {Shape::uniform(type)};
    case Op::Load: return {loaded(instruction, operands[0])};
    case Op::Ballot: return {uniform_if(operands[1].is_uniform(), type)};
    case Op::Shuffle:
      return {uniform_if(operands[0].is_uniform() || operands[2].is_uniform(), type)};
    default: return {Shape::varying(type)};
  }
}

Shape ShapeRules::join(const Shape& a, const Shape& b) const {
  if (a.wide.varies || b.wide.varies || a.wide.scale != b.wide.scale ||
      a.wide.is_signed != b.wide.is_signed) {
    return Shape::varying(a.type);
  }
  Shape shape{a.type, ir::join(a.word, b.word, row_lanes_), a.wide, std::max(a.nan, b.nan)};
  shape.wide.per_row = a.wide.per_row || b.wide.per_row;
  if (a.wide.constant != b.wide.constant) shape.wide.constant.reset();
  return shape;
}

}  // namespace softwarp::ir
