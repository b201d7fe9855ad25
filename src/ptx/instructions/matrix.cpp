#include "ptx/instructions/matrix.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "ptx/instructions/access.h"
#include "ptx/instructions/rules.h"

namespace softwarp::ptx {
namespace {

using ir::Element;
using ir::kTileRows;

constexpr std::string_view kMatrixTypes =
    "f64 f32 s32 tf32 f16 bf16 e4m3 e5m2 e3m2 e2m3 e2m1 s8 u8 s4 u4 b1";

/// For f64 and b1, which ir::Op::Mma lacks: multiplies one tile of A by one of B, with shuffles.
/// Lane 4 r + t computes columns 2 t and 2 t + 1 of row r. Element k of row r of A is in lane 4 r +
/// k, and element k of column n of B in lane 4 n + k.
void multiply_with_shuffles(const Matmul& matmul, Term a, Term b, Term* accumulators) {
  const Term lane = a.builder->special(ir::SpecialRegister::Lane);
  for (uint32_t k = 0; k < 4; ++k) {
    const Term left = shuffle_from(a, (lane & ~3U) + k);
    for (uint32_t column = 0; column < 2; ++column) {
      const Term right = shuffle_from(b, (lane & 3) * 8 + (4 * column + k));
      Term& sum = accumulators[column];
      sum = matmul.a == "b1" ? sum + apply(Op::PopulationCount, combine(matmul.logic, left, right))
                             : apply(Op::Fma, left, right, sum, {matmul.rounding});
    }
  }
}

}  // namespace

MatrixType MatrixType::named(std::string_view name) {
  static constexpr auto kTypes = std::to_array<MatrixType>({{"f64", 64},
                                                            {"f32", 32},
                                                            {"s32", 32},
                                                            {"tf32", 32, Element::Tf32},
                                                            {"f16", 16, Element::F16},
                                                            {"bf16", 16, Element::Bf16},
                                                            {"e4m3", 8, Element::E4m3},
                                                            {"e5m2", 8, Element::E5m2},
                                                            {"e3m2", 8, Element::E3m2},
                                                            {"e2m3", 8, Element::E2m3},
                                                            {"e2m1", 4, Element::E2m1},
                                                            {"s8", 8, Element::S8},
                                                            {"u8", 8, Element::U8},
                                                            {"s4", 4, Element::S4},
                                                            {"u4", 4, Element::U4},
                                                            {"b1", 1}});
  return *std::ranges::find(kTypes, name, &MatrixType::name);
}

MatrixType MatrixType::take(Instruction& in, std::string_view choices) {
  const std::string_view name = in.take_one(kMatrixTypes);
  if (!choices.empty() && !is_among(name, choices)) in.refuse();
  return named(name);
}

MatrixShape MatrixShape::take(Instruction& in, std::string_view choices) {
  const std::string_view text = in.take_one(choices);
  MatrixShape shape{};
  const char* next = text.data();
  for (uint32_t* extent : {&shape.m, &shape.n, &shape.k}) {
    next = std::from_chars(next + 1, text.data() + text.size(), *extent).ptr;
  }
  return shape;
}

void Matmul::take_options(Instruction& in) {
  const bool integers = a == "b1" || (a.element && ir::is_integer(*a.element));
  const bool may_accumulate_in_f16 = a == "f16" || a.name.starts_with('e');
  const std::string_view accumulator_types = integers                ? "s32"
                                             : a == "f64"            ? "f64"
                                             : may_accumulate_in_f16 ? "f32 f16"
                                                                     : "f32";
  const bool alike = a == b.name || (a.bits == b.bits && a.bits < 16 &&
                                     a.name.starts_with('e') == b.name.starts_with('e'));
  if (!alike || is_among(a.name, "f32 s32") || !is_among(c.name, accumulator_types) ||
      !is_among(d.name, accumulator_types)) {
    in.refuse();
  }
  if (a == "b1") {
    logic = in.take_one("and xor");
    in.take_one("popc");
  } else if (integers) {
    saturates = in.take("satfinite");
  } else if (a == "f64") {
    rounding = in.take_rounding().value_or(rounding);
  }
}

void Matmul::multiply(const Terms& left, const Terms& right, Term* accumulators) const {
  const size_t m_tiles = left.size() / right.size();
  if (!a.element || !b.element) {
    for (size_t i = 0; i < left.size(); ++i) {
      multiply_with_shuffles(*this, left[i], right[i / m_tiles], accumulators + 2 * (i % m_tiles));
    }
    return;
  }
  const ir::MmaForm form{*a.element, *b.element, static_cast<uint8_t>(m_tiles),
                         static_cast<uint8_t>(right.size()), saturates ? 1U : 0};
  ir::Builder& builder = *left[0].builder;
  ir::Instruction mma{.op = Op::Mma, .immediate = form.immediate()};
  for (const Terms* tiles : {&left, &right}) {
    for (const Term tile : *tiles) mma.operands.push_back(tile.value);
  }
  for (size_t i = 0; i < form.accumulators(); ++i) {
    mma.operands.push_back(
        std::exchange(accumulators[i], builder.add_register(ir::Type::B32)).value);
    mma.results.push_back(accumulators[i].value);
  }
  builder.emit(std::move(mma));
}

void Matmul::lower(Instruction& in, size_t a_registers, size_t b_registers) const {
  const Terms left = in.read_vector(1, a.register_type(), a_registers);
  const Terms right = in.read_vector(2, b.register_type(), b_registers);
  Terms accumulators = read_accumulator(in, 3, c, shape.m * shape.n / ir::kWarpSize);
  const size_t rows = shape.m / kTileRows;
  const size_t m_tiles = std::min<size_t>(rows, 2);
  const size_t k_tiles = shape.k / a.per_row();
  for (size_t column = 0; column < shape.n / kTileRows; ++column) {
    for (size_t row = 0; row < rows; row += m_tiles) {
      Terms a_tiles;
      Terms b_tiles;
      for (size_t k = 0; k < k_tiles; ++k) {
        for (size_t i = 0; i < m_tiles; ++i) a_tiles.push_back(left[k * rows + row + i]);
        b_tiles.push_back(right[column * k_tiles + k]);
      }
      multiply(a_tiles, b_tiles, &accumulators[2 * (column * rows + row)]);
    }
  }
  write_accumulator(in, 0, d, accumulators);
}

Term shuffle_from(Term value, Term source) {
  if (value.type() == ir::Type::B64) {
    return apply(Op::JoinWords, shuffle_from(apply(Op::LowWord, value), source),
                 shuffle_from(apply(Op::HighWord, value), source));
  }
  ir::Builder& builder = *value.builder;
  return builder.emit(
      {.op = Op::Shuffle, .operands = {value.value, builder.word(~0U).value, source.value}},
      ir::Type::B32);
}

Terms read_accumulator(Instruction& in, size_t index, MatrixType type, size_t count) {
  if (type == "f32") return in.read_vector(index, kF32, count);
  if (type != "f16") return in.read_vector(index, type.register_type(), count);
  Terms accumulators;
  for (const Term pair : in.read_vector(index, kU32, count / 2)) {
    accumulators.push_back(apply(Op::F16ToF32, pair));
    accumulators.push_back(apply(Op::F16ToF32, pair >> 16));
  }
  return accumulators;
}

void write_accumulator(Instruction& in, size_t index, MatrixType type, const Terms& accumulators) {
  if (type != "f16") return in.write_vector(index, type.register_type(), accumulators);
  Terms pairs;
  for (size_t i = 0; i < accumulators.size(); i += 2) {
    pairs.push_back(apply(Op::F32ToF16, accumulators[i]) | apply(Op::F32ToF16, accumulators[i + 1])
                                                               << 16);
  }
  in.write_vector(index, kU32, pairs);
}

Terms load_tiles(const Address& address, size_t count, bool transposes) {
  ir::Builder& builder = *address.base.builder;
  ir::Instruction load = access_at(Op::LoadTiles, address, transposes ? ir::kTransposed : 0);
  Terms tiles(count);
  for (Term& tile : tiles) {
    tile = builder.add_register(ir::Type::B32);
    load.results.push_back(tile.value);
  }
  builder.emit(std::move(load));
  return tiles;
}

}  // namespace softwarp::ptx
