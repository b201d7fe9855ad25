#pragma once

#include <array>
#include <cstddef>
#include <string_view>
#include <vector>

#include "ir/texture.h"
#include "ptx/lower/instruction.h"

/// What the texture and surface instructions have in common.
namespace softwarp::ptx {

/// .1d, .a2d, .cube and so on.
struct Shape {
  ir::Geometry geometry;
  bool layered;

  /// How many coordinates it takes, the layer aside.
  [[nodiscard]] size_t axes() const {
    return geometry == ir::Geometry::Cube ? 3 : static_cast<size_t>(geometry) + 1;
  }
};

Shape take_shape(Instruction& in, std::string_view choices);

/// The first `count` 32-bit elements of a vector, or a lone scalar, and zeros after them.
/// The manual has any further elements ignored.
std::array<ir::Term, 3> read_tuple(Instruction& in, const Operand& source, Type type, size_t count,
                                   size_t first = 0);

/// "[object, {layer, coordinates}]". What the shape lacks is 0.
struct TexelAddress {
  ir::Term object;
  ir::Term layer;
  std::array<ir::Term, 3> at;
};

TexelAddress read_texel_address(Instruction& in, size_t index, Shape shape, Type type);

/// Emits the query of a texture's or a surface's property at a mipmap level.
ir::Term query_texture(ir::Term object, bool surface, ir::TextureProperty property, ir::Term level);

}  // namespace softwarp::ptx
