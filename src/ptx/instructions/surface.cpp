#include <array>
#include <utility>

#include "ptx/instructions/operations.h"
#include "ptx/instructions/rules.h"
#include "ptx/instructions/texel_address.h"

// PTX ISA, "Surface Instructions". Data goes through the IR as two 64-bit halves.

namespace softwarp::ptx {
namespace {

constexpr std::string_view kAllShapes = "1d 2d 3d a1d a2d";
constexpr std::string_view kPlainShapes = "1d 2d 3d";
constexpr size_t kMaxBytes = 16;

ir::Boundary take_boundary(Instruction& in) {
  if (in.take("clamp")) return ir::Boundary::Clamp;
  if (in.take("zero")) return ir::Boundary::Zero;
  in.take("trap");
  return ir::Boundary::Trap;
}

/// An operation with the surface and the position that operand `index` gives.
ir::Instruction access_to(Instruction& in, Op op, size_t index, bool formatted, size_t bytes) {
  if (bytes > kMaxBytes) in.refuse();
  const Shape shape =
      take_shape(in, formatted || op == Op::SurfaceReduce ? kPlainShapes : kAllShapes);
  const ir::TextureForm form{.geometry = shape.geometry,
                             .surface = true,
                             .boundary = take_boundary(in),
                             .formatted = formatted};
  const auto [surface, layer, at] = read_texel_address(in, index, shape, kU32);
  return {.op = op,
          .operands = {surface.value, apply(Op::JoinWords, at[0], at[1]).value,
                       (shape.layered ? layer : at[2]).value},
          .immediate = form.immediate(),
          .element_bytes = static_cast<uint8_t>(bytes)};
}

void load(Instruction& in) {
  in.take_one("b");
  in.take("ca cg cs cv");
  const size_t length = in.take_vector();
  const Type type = in.take_type("b8 b16 b32 b64");
  ir::Instruction access = access_to(in, Op::SurfaceLoad, 1, false, length * type.bytes());
  const std::array halves{in.builder.add_register(ir::Type::B64),
                          in.builder.add_register(ir::Type::B64)};
  access.results = {halves[0].value, halves[1].value};
  in.builder.emit(std::move(access));

  std::vector<Term> elements;
  for (uint32_t bit = 0; bit < length * type.bits; bit += type.bits) {
    const Term shifted = resize(halves[bit / 64] >> bit % 64, register_type(type));
    elements.push_back(type.bits < 32 ? extract(shifted, 0, type.bits) : shifted);
  }
  in.write_vector(0, type, elements);
}

void store(Instruction& in) {
  const bool formatted = in.take_one("b p") == "p";
  in.take("wb cg cs wt");
  const size_t length = in.take_vector();
  const Type type = in.take_type(formatted ? "b32" : "b8 b16 b32 b64");
  ir::Instruction access = access_to(in, Op::SurfaceStore, 0, formatted, length * type.bytes());
  const Term zero = in.builder.constant(ir::Type::B64, 0);
  std::array halves{zero, zero};
  uint32_t bit = 0;
  for (const Term element : in.read_vector(1, type, length)) {
    const Term bits = type.bits < 32 ? extract(element, 0, type.bits) : element;
    halves[bit / 64] = halves[bit / 64] | resize(bits, ir::Type::B64) << bit % 64;
    bit += type.bits;
  }
  access.operands.insert(access.operands.end(), {halves[0].value, halves[1].value});
  in.builder.emit(std::move(access));
}

void reduce(Instruction& in) {
  const bool formatted = in.take_one("b p") == "p";
  const std::string_view name = in.take_one("add min max and or");
  const Type type = in.take_type(formatted ? "b32 b64" : "u32 u64 s32 s64 b32");
  ir::Instruction access = access_to(in, Op::SurfaceReduce, 0, formatted, type.bytes());
  if (name == "and") access.combine = Op::And;
  if (name == "or") access.combine = Op::Or;
  if (name == "min") access.combine = type.is_signed() ? Op::MinS : Op::MinU;
  if (name == "max") access.combine = type.is_signed() ? Op::MaxS : Op::MaxU;
  access.operands.push_back(resize(in.read_vector(1, type, 1)[0], ir::Type::B64).value);
  in.builder.emit(std::move(access));
}

}  // namespace

Rules surface_rules() { return {{"suld", load}, {"sust", store}, {"sured", reduce}}; }

}  // namespace softwarp::ptx
