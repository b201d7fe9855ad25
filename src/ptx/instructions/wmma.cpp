#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <string>
#include <utility>

#include "ptx/instructions/access.h"
#include "ptx/instructions/matrix.h"
#include "ptx/instructions/rules.h"

// PTX ISA, "wmma". The manual leaves the layout of a fragment unspecified. Here it is that of mma,
// which for 16 x 16 x 16 is what programs have come to expect from sm_75 and later.

namespace softwarp::ptx {
namespace {

using ir::kTileRowBytes;
using ir::kTileRows;

constexpr std::string_view kShapes = "m16n16k16 m8n32k16 m32n8k16 m16n16k8 m8n8k4 m8n8k32 m8n8k128";

/// The types of A and B that go with a shape.
std::string_view multiplicand_types(MatrixShape shape) {
  switch (shape.k) {
    case 4: return "f64";
    case 8: return "tf32";
    case 16: return "f16 bf16 s8 u8";
    case 32: return "s4 u4";
    default: return "b1";
  }
}

std::string_view accumulator_types(MatrixShape shape) {
  if (shape.k <= 8) return shape.k == 4 ? "f64" : "f32";
  return shape.k == 16 ? "f16 f32 s32" : "s32";
}

/// A fragment of f16 always has eight registers, and repeats its tiles to fill them.
size_t multiplicand_registers(MatrixType type, uint32_t lines, uint32_t k) {
  return type == "f16" ? 8 : lines / kTileRows * (k / type.per_row());
}

/// The matrix of a wmma.load or wmma.store. It is seen as `lines_` lines of `length_` elements,
/// where a line is a row of A, C or D, or a column of B. That makes A and B alike, with K along the
/// line.
class MatrixInMemory {
 public:
  MatrixInMemory(Instruction& in, char matrix)
      : in_(in),
        shape_(MatrixShape::take(in, kShapes)),
        is_multiplicand_(matrix <= 'b'),
        is_b_(matrix == 'b'),
        type_(MatrixType::take(
            in, is_multiplicand_ ? multiplicand_types(shape_) : accumulator_types(shape_))),
        lines_(is_b_ ? shape_.n : shape_.m),
        length_(is_multiplicand_ ? shape_.k : shape_.n),
        contiguous_lines_(in.take_one("row col") == (is_b_ ? "col" : "row")),
        start_(in.read_address(matrix == 'd' ? 0 : 1, take_space(in))),
        lane_(in.builder.special(ir::SpecialRegister::Lane)) {
    if (type_.bits < 8 && !contiguous_lines_) in.refuse();
    const uint32_t default_stride = contiguous_lines_ ? length_ : lines_;
    const Term stride = in.operand_count() > 2 ? in.read(2, kU32) : in.builder.word(default_stride);
    check(stride, default_stride,
          fmt::format("wmma.{}.{}", matrix == 'd' ? "store" : "load", matrix));
    const Term wide = resize(stride, start_.base.type());
    pitch_ = type_.bits < 8 ? wide >> (type_.bits == 4 ? 1 : 3) : wide * (type_.bits / 8);
  }

  [[nodiscard]] size_t registers() const {
    if (is_multiplicand_) return multiplicand_registers(type_, lines_, length_);
    return lines_ * length_ / ir::kWarpSize / (type_ == "f16" ? 2 : 1);
  }

  void load() {
    Terms values = is_multiplicand_ ? load_multiplicand() : load_accumulator();
    const size_t distinct = values.size();
    while (values.size() < registers()) values.push_back(values[values.size() - distinct]);
    in_.write_vector(0, type_.register_type(), values);
  }

  void store() {
    const Type type = type_ == "f32" ? kF32 : type_.register_type();
    const Terms values = in_.read_vector(1, type, registers());
    const std::vector<Address> addresses = accumulator_addresses();
    for (size_t i = 0; i < addresses.size(); ++i) {
      ir::Instruction store = access_at(Op::Store, addresses[i], type_.bits / 8);
      store.operands.push_back((type_ == "f16" ? values[i / 2] >> (i % 2 * 16) : values[i]).value);
      in_.builder.emit(std::move(store));
    }
  }

 private:
  static ir::Space take_space(Instruction& in) {
    if (in.take("global")) return ir::Space::Global;
    return in.take("shared shared::cta") ? ir::Space::Shared : ir::Space::Generic;
  }

  void require(Term holds, const std::string& reason) {
    if (!holds.value.is_register && holds.value.bits != 0) return;
    in_.builder.emit({.op = Op::RequireAligned,
                      .operands = {holds.value},
                      .immediate = in_.function.kernel.add_trap_reason(reason)});
  }

  /// The PTX manual requires the pointer to be aligned to the size of a lane's fragment, and the
  /// Programming Guide requires the stride to be a multiple of 16 bytes. A stride of 0, which
  /// repeats one line, is in common use.
  void check(Term stride, uint32_t default_stride, const std::string& name) {
    const uint32_t unit = std::min(8 * kTileRowBytes / type_.bits, default_stride);
    const auto alignment =
        std::max<uint32_t>(registers() * type_.register_type().bytes(), unit * type_.bits / 8);
    require(equal(resize(start_.sum(), ir::Type::B32) & (alignment - 1), 0),
            fmt::format("the pointer of {} is not aligned to {} bytes", name, alignment));
    require(equal(stride & (unit - 1), 0),
            fmt::format("the stride of {} is not a multiple of {} elements of {}", name, unit,
                        type_.name));
    require(~below(stride - 1, default_stride - 1),
            fmt::format("the stride of {} is less than the {} elements of the tile; it must be the "
                        "pitch of the whole buffer",
                        name, default_stride));
  }

  /// The address of an element of a line. An element under 8 bits must be the first of its byte.
  [[nodiscard]] Address address_of(Term line, Term element) const {
    const ir::Type width = start_.base.type();
    const Term near = contiguous_lines_ ? element : line;
    const Term offset = resize(contiguous_lines_ ? line : element, width) * pitch_ +
                        resize(near * type_.bits >> 3, width);
    return {start_.space, start_.base + offset, start_.offset};
  }

  Term load_element(const Address& address) {
    return in_.builder.emit(access_at(Op::Load, address, type_.bits / 8),
                            type_.bits == 64 ? ir::Type::B64 : ir::Type::B32);
  }

  /// The line, and the element along it, at which a tile of A or B starts. Both extents are powers
  /// of two.
  [[nodiscard]] std::pair<Term, Term> tile_start(Term tile) const {
    const uint32_t inner = is_b_ ? length_ / type_.per_row() : lines_ / kTileRows;
    const Term fast = tile & (inner - 1);
    const Term slow = tile >> std::countr_zero(inner);
    return {(is_b_ ? slow : fast) * kTileRows, (is_b_ ? fast : slow) * type_.per_row()};
  }

  Terms load_multiplicand() {
    const uint32_t count = lines_ / kTileRows * (length_ / type_.per_row());
    Terms tiles;
    while (tiles.size() < count) {
      if (type_.bits == 16 || (contiguous_lines_ && type_.bits != 64)) {
        const auto [line, element] = tile_start((lane_ >> 3) + tiles.size());
        const Term row = lane_ & 7;
        const Address rows =
            contiguous_lines_ ? address_of(line + row, element) : address_of(line, element + row);
        const Terms more = load_tiles(rows, std::min(count, 4U), !contiguous_lines_);
        tiles.insert(tiles.end(), more.begin(), more.end());
        continue;
      }
      const auto [line, element] = tile_start(in_.builder.word(tiles.size()));
      const uint32_t per_lane = type_.per_row() / 4;
      const auto part = [&, line = line, element = element](uint32_t i) {
        return load_element(address_of(line + (lane_ >> 2), element + (lane_ & 3) * per_lane + i));
      };
      Term word = part(0);
      for (uint32_t i = 1; i < per_lane; ++i) word = word | part(i) << (i * type_.bits);
      tiles.push_back(word);
    }
    return tiles;
  }

  /// The addresses of this lane's elements of C or D, in the fragment's order. In each 8 x 8 tile,
  /// lane 4 r + t has columns 2 t and 2 t + 1 of row r.
  [[nodiscard]] std::vector<Address> accumulator_addresses() const {
    std::vector<Address> addresses;
    for (uint32_t column = 0; column < length_; column += kTileRows) {
      for (uint32_t row = 0; row < lines_; row += kTileRows) {
        for (uint32_t i = 0; i < 2; ++i) {
          addresses.push_back(address_of((lane_ >> 2) + row, (lane_ & 3) * 2 + (column + i)));
        }
      }
    }
    return addresses;
  }

  Terms load_accumulator() {
    Terms values;
    size_t count = 0;
    for (const Address& address : accumulator_addresses()) {
      const Term value = load_element(address);
      if (type_ == "f16" && count++ % 2 == 1) {
        values.back() = values.back() | value << 16;
      } else {
        values.push_back(value);
      }
    }
    return values;
  }

  Instruction& in_;
  MatrixShape shape_;
  bool is_multiplicand_;
  bool is_b_;
  MatrixType type_;
  uint32_t lines_;
  uint32_t length_;
  bool contiguous_lines_;  ///< Whether a line is contiguous.
  Address start_;
  Term lane_;
  Term pitch_;
};

void multiply(Instruction& in) {
  const MatrixShape shape = MatrixShape::take(in, kShapes);
  // The loads have dealt with the layouts.
  in.take_one("row col");
  in.take_one("row col");
  const MatrixType d = MatrixType::take(in, accumulator_types(shape));
  const MatrixType second = MatrixType::take(in);
  const MatrixType f16 = MatrixType::named("f16");
  Matmul matmul =
      is_among(second.name, "f16 f32")
          ? Matmul{shape, d, f16, f16, second}
          : Matmul{shape, d, second, MatrixType::take(in, second.name), MatrixType::take(in)};
  if (!is_among(matmul.a.name, multiplicand_types(shape))) in.refuse();
  matmul.take_options(in);
  matmul.lower(in, multiplicand_registers(matmul.a, shape.m, shape.k),
               multiplicand_registers(matmul.b, shape.n, shape.k));
}

void wmma(Instruction& in) {
  const std::string_view action = in.take_one("load store mma");
  converge(in);
  if (action == "mma") return multiply(in);
  if (action == "load") return MatrixInMemory(in, in.take_one("a b c")[0]).load();
  MatrixInMemory(in, in.take_one("d")[0]).store();
}

}  // namespace

Rules wmma_rules() { return {{"wmma", wmma}}; }

}  // namespace softwarp::ptx
