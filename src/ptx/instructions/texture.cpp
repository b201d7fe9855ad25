#include <array>
#include <bit>
#include <optional>
#include <utility>

#include "ptx/instructions/operations.h"
#include "ptx/instructions/rules.h"
#include "ptx/instructions/texel_address.h"

// PTX ISA, "Texture Instructions", and the queries of surfaces.

namespace softwarp::ptx {
namespace {

using ir::Geometry;
using ir::TextureProperty;
using Triple = std::array<Term, 3>;

constexpr uint32_t kHalf = std::bit_cast<uint32_t>(0.5F);
constexpr uint32_t kSign = 1U << 31;
/// Past every array's last layer, and small enough to multiply.
constexpr uint32_t kMaxLayer = 1 << 16;

/// The face that a direction points at: the Programming Guide's table "Cubemap Fetch". Ties go to
/// z, then to y.
class CubeFace {
 public:
  explicit CubeFace(const Triple& direction) {
    const auto [x, y, z] = direction;
    const auto exceeds = [](Term a, Term b) { return below(b & ~kSign, a & ~kSign); };
    along_x_ = exceeds(x, y) & exceeds(x, z);
    along_y_ = ~along_x_ & exceeds(y, z);
    sign_ = pick(x, y, z) & kSign;
    oriented_ = orient(direction);
  }

  [[nodiscard]] Term number() const { return pick(0, 2, 4) + (sign_ >> 31); }

  /// From 0 to 1 across the face.
  [[nodiscard]] Term coordinate(size_t axis) const {
    return apply(Op::Fma, ratio(axis), kHalf, kHalf);
  }

  /// How the face's coordinates change with the direction.
  [[nodiscard]] Triple gradient(const Triple& change) const {
    const Triple turned = orient(change);
    const auto along = [&](size_t axis) {
      const Term rise = apply(Op::Fma, ratio(axis) ^ kSign, turned[2], turned[axis]);
      return apply(Op::FloatMul, apply(Op::FloatDiv, rise, oriented_[2]), kHalf);
    };
    return {along(0), along(1), sign_.builder->word(0)};
  }

 private:
  [[nodiscard]] Term pick(ir::Argument x, ir::Argument y, ir::Argument z) const {
    return select(along_x_, x, select(along_y_, y, z));
  }

  /// The guide's s, t and m.
  [[nodiscard]] Triple orient(const Triple& vector) const {
    const auto [x, y, z] = vector;
    return {pick(z ^ sign_ ^ kSign, x, x ^ sign_), select(along_y_, z ^ sign_, y ^ kSign),
            pick(x, y, z) ^ sign_};
  }

  [[nodiscard]] Term ratio(size_t axis) const {
    return apply(Op::FloatDiv, oriented_[axis], oriented_[2]);
  }

  Term along_x_;
  Term along_y_;
  Term sign_;
  Triple oriented_;
};

/// The squares of the two gradients' lengths, in texels.
std::array<Term, 2> read_gradients(Instruction& in, Term texture, Shape shape,
                                   const std::optional<CubeFace>& face) {
  const Term zero = in.builder.word(0);
  std::array<Triple, 2> gradients;
  for (size_t i = 0; i < gradients.size(); ++i) {
    gradients[i] = read_tuple(in, in.operand(2 + i), kF32, shape.axes());
    if (face) gradients[i] = face->gradient(gradients[i]);
  }
  std::array<Term, 2> squares{zero, zero};
  for (size_t axis = 0; axis < (face ? 2 : shape.axes()); ++axis) {
    const Term size = apply(
        Op::UnsignedToF32, query_texture(texture, false, static_cast<TextureProperty>(axis), zero));
    for (size_t i = 0; i < gradients.size(); ++i) {
      const Term texels = apply(Op::FloatMul, gradients[i][axis], size);
      squares[i] = apply(Op::Fma, texels, texels, squares[i]);
    }
  }
  return squares;
}

/// The optional operands from `index` on.
Term read_offsets(Instruction& in, size_t index, Shape shape) {
  Term packed = in.builder.word(0);
  if (index < in.operand_count() && in.operand(index).kind == Operand::Kind::Vector) {
    const Operand& source = in.operand(index++);
    if (shape.geometry == Geometry::Cube) in.reject(source.position, "a cubemap takes no offsets");
    in.require({30, 43}, "a fetch with offsets");
    const Triple offsets = read_tuple(in, source, kU32, shape.axes());
    for (size_t axis = 0; axis < shape.axes(); ++axis) {
      packed = packed | (offsets[axis] & 15) << (4 * axis);
    }
  }
  if (index < in.operand_count()) {
    unsupported(in.operand(index).position, "a texture fetch with a depth comparison");
  }
  return packed;
}

void write_texel(Instruction& in, Type type, std::vector<Term> channels) {
  if (type.is_half()) {
    for (Term& channel : channels) channel = narrow_to_half(channel, type);
    if (type.bits == 32)
      channels = {channels[0] | channels[1] << 16, channels[2] | channels[3] << 16};
  }
  const Operand& target = in.operand(0);
  if (target.kind != Operand::Kind::Pair) return in.write_vector(0, type, channels);
  in.require({60, 71}, "a fetch with a predicate result");
  in.write_vector(target.items[0], type, channels);
  // Only sparse arrays have texels that are not resident.
  in.write(target.items[1], kPred, in.builder.constant(ir::Type::Pred, 1));
}

void fetch(Instruction& in) {
  const bool gather = in.mnemonic() == "tld4";
  const std::string_view mipmap = gather ? "" : in.take_any("base level grad");
  const size_t channel = gather ? std::string_view("rgba").find(in.take_one("r g b a")) : 0;
  const Shape shape = take_shape(in, gather ? "2d a2d cube acube" : "1d 2d 3d a1d a2d cube acube");
  const bool paired = in.take_one(gather ? "v4" : "v2 v4") == "v2";
  const Type type = in.take_type(paired ? "f16x2" : gather ? "u32 s32 f32" : "u32 s32 f16 f32");
  const bool cube = shape.geometry == Geometry::Cube;
  const Type coordinate = in.take_type(gather || cube ? "f32" : "s32 f32");

  auto [texture, layer, at] = read_texel_address(in, 1, shape, coordinate);
  std::optional<CubeFace> face;
  if (cube) {
    face.emplace(at);
    at = {face->coordinate(0), face->coordinate(1),
          minimum(layer, kMaxLayer, false) * 6 + face->number()};
  } else if (shape.layered) {
    at[2] = layer;
  }

  Term level = in.builder.word(0);
  Term flags = in.builder.word(0);
  size_t next = 2;
  if (mipmap == "level") {
    level = in.read(next++, coordinate);
    if (!coordinate.is_float()) level = apply(Op::SignedToF32, level);
  } else if (mipmap == "grad") {
    // The level at which the longer gradient spans one texel.
    const auto [x, y] = read_gradients(in, texture, shape, face);
    level = apply(Op::FloatMul, apply(Op::Log2, apply(Op::FloatMax, x, y)), kHalf);
    flags = select(not_equal(x, y), ir::kUnevenGradients >> 32, 0);
    next += 2;
  }
  const Term detail = apply(Op::JoinWords, level, read_offsets(in, next, shape) | flags);

  const ir::TextureForm form{.geometry = shape.geometry,
                             .integer_coordinates = !coordinate.is_float(),
                             .gather = gather,
                             .channel = static_cast<uint8_t>(channel)};
  ir::Instruction instruction{
      .op = Op::TextureFetch,
      .operands = {texture.value, at[0].value, at[1].value, at[2].value, detail.value},
      .immediate = form.immediate()};
  std::vector<Term> channels(4);
  for (Term& result : channels) {
    result = in.builder.add_register(ir::Type::B32);
    instruction.results.push_back(result.value);
  }
  in.builder.emit(std::move(instruction));
  write_texel(in, type, std::move(channels));
}

TextureProperty take_property(Instruction& in, bool surface, bool of_level) {
  using enum TextureProperty;
  if (in.take("width")) return Width;
  if (in.take("height")) return Height;
  if (in.take("depth")) return Depth;
  if (of_level) in.refuse();
  if (in.take("array_size")) return Layers;
  if (surface) {
    in.take_one("memory_layout");
    return LinearLayout;
  }
  if (in.take("num_mipmap_levels")) return Levels;
  if (in.take("num_samples")) return Samples;
  if (in.take("normalized_coords")) return NormalizedCoordinates;
  in.take_one("filter_mode");
  return LinearFilter;
}

void query(Instruction& in) {
  const bool surface = in.mnemonic() == "suq";
  const bool of_level = !surface && in.take("level");
  const TextureProperty property = take_property(in, surface, of_level);
  const Type type = in.take_type("b32");
  const Term object = in.read_address(1, ir::Space::Global).sum();
  const Term level = of_level ? in.read(2, kU32) : in.builder.word(0);
  in.write(0, type, query_texture(object, surface, property, level));
}

}  // namespace

Rules texture_rules() { return {{"tex tld4", fetch}, {"txq suq", query}}; }

}  // namespace softwarp::ptx
