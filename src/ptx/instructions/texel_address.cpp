#include "ptx/instructions/texel_address.h"

#include <fmt/core.h>

namespace softwarp::ptx {

using ir::Term;

Shape take_shape(Instruction& in, std::string_view choices) {
  using enum ir::Geometry;
  const std::string_view name = in.take_one(choices);
  const bool layered = name.starts_with('a');
  if (name.ends_with("cube")) return {Cube, layered};
  if (name == "3d") return {Volume, layered};
  return {name.ends_with("1d") ? Line : Plane, layered};
}

std::array<Term, 3> read_tuple(Instruction& in, const Operand& source, Type type, size_t count,
                               size_t first) {
  const Term zero = in.builder.word(0);
  std::array<Term, 3> values{zero, zero, zero};
  const bool listed = source.kind == Operand::Kind::Vector;
  if (listed && (source.items.size() < first + count || source.items.size() > 4)) {
    in.reject(source.position, fmt::format("expected {} to 4 values", first + count));
  }
  const Symbol* symbol = source.kind == Operand::Kind::Name && source.suffix.empty()
                             ? in.function.scopes.find(source.name)
                             : nullptr;
  const bool whole_vector = symbol != nullptr && symbol->registers.size() > 1;
  if (!listed && !whole_vector && first + count > 1) {
    in.reject(source.position, fmt::format("expected {} values", first + count));
  }
  for (size_t i = 0; i < count; ++i) {
    Operand item = listed ? source.items[first + i] : source;
    if (whole_vector) item.suffix = std::string_view("xyzw").substr(first + i, 1);
    values[i] = in.read(item, type);
  }
  return values;
}

TexelAddress read_texel_address(Instruction& in, size_t index, Shape shape, Type type) {
  const Operand& source = in.operand(index);
  if (source.kind != Operand::Kind::List || source.items.size() < 2 || source.items.size() > 3) {
    in.reject(source.position, "expected [object, coordinates]");
  }
  if (source.items.size() == 3) unsupported(source.position, "a separate sampler operand");
  const Operand& coordinates = source.items[1];
  return {in.read(source.items[0], kU64),
          shape.layered ? read_tuple(in, coordinates, kU32, 1)[0] : in.builder.word(0),
          read_tuple(in, coordinates, type, shape.axes(), shape.layered ? 1 : 0)};
}

Term query_texture(Term object, bool surface, ir::TextureProperty property, Term level) {
  const ir::TextureForm form{.surface = surface, .property = property};
  return object.builder->emit({.op = ir::Op::TextureQuery,
                               .operands = {object.value, level.value},
                               .immediate = form.immediate()},
                              ir::Type::B32);
}

}  // namespace softwarp::ptx
