#include <fmt/core.h>

#include <array>
#include <bit>
#include <string>

#include "ir/matrix_descriptor.h"
#include "ptx/instructions/matrix.h"
#include "ptx/instructions/rules.h"

// PTX ISA, "wgmma". Each warp of the four makes its own 16 rows with the tiles of mma. The result
// is there at once, so fences and waits have nothing to do.

namespace softwarp::ptx {
namespace {

using ir::kTileRows;

constexpr uint32_t kWidest = 256;

const std::string& shapes_with(uint32_t k) {
  static const auto& shapes = *new auto([] {
    std::array<std::string, 9> by_k;
    for (uint32_t power = 3; power < by_k.size(); ++power) {
      for (uint32_t n = kTileRows; n <= kWidest; n += kTileRows) {
        by_k[power] += fmt::format("m64n{}k{} ", n, 1U << power);
      }
    }
    return by_k;
  }());
  return shapes[std::countr_zero(k)];
}

/// A factor in shared memory.
class Factor {
 public:
  Factor(Term descriptor, bool transposed)
      : layout_(read_layout(descriptor)),
        transposed_(transposed),
        lane_(descriptor.builder->special(ir::SpecialRegister::Lane)) {}

  /// `count` tiles. Lane 8 i names tile i: by its first line, in eights, and its half of K.
  [[nodiscard]] Terms load(Term eighth, Term half, size_t count) const {
    const Term row = lane_ & 7;
    const Term address = transposed_ ? layout_.across_k(eighth, half * kTileRows + row)
                                     : layout_.along_k(eighth * kTileRows + row, half);
    return load_tiles({ir::Space::Shared, address}, count, transposed_);
  }

 private:
  static ir::DescribedMatrix<Term, Term> read_layout(Term descriptor) {
    const Term high = apply(Op::HighWord, descriptor);
    const Term mode = high >> 30;
    return {apply(Op::LowWord, descriptor), high, -mode & 3, not_equal(mode, 0)};
  }

  ir::DescribedMatrix<Term, Term> layout_;
  bool transposed_;
  Term lane_;
};

void multiply(Instruction& in) {
  MatrixProduct product{
      .d = MatrixType::take(in), .a = MatrixType::take(in), .b = MatrixType::take(in)};
  product.c = product.d;
  product.take_options(in);
  if (product.a == "f64" || product.a.bits == 4) in.refuse();
  product.shape = MatrixShape::take(in, shapes_with(2 * product.a.per_row()));

  const bool in_registers = in.operand(1).kind == Operand::Kind::Vector;
  const bool is_float = product.d != "s32";
  const auto negated = [&](size_t index) { return is_float && in.read_constant(index) != 1; };
  const bool negates = negated(4) != negated(5);
  const bool may_transpose = product.a.bits == 16;
  const bool transposes_b = may_transpose && in.read_constant(in_registers ? 6 : 7) != 0;

  const Term tile = in.builder.special(ir::SpecialRegister::Lane) >> 3;
  const Term warp = in.builder.special(ir::SpecialRegister::Warp) & 3;
  Terms a = in_registers ? in.read_vector(1, kU32, 4)
                         : Factor(in.read(1, kU64), may_transpose && in.read_constant(6) != 0)
                               .load(warp * 2 + (tile & 1), tile >> 1, 4);
  const uint64_t signs = low_bits(32) / low_bits(product.a.bits) << (product.a.bits - 1);
  for (Term& each : a) each = negates ? each ^ signs : each;

  Terms sums = read_sums(in, 0, product.d, product.shape.n / 2);
  const Term keeps = in.read(3, kPred);
  for (Term& sum : sums) sum = select(keeps, sum, 0);
  const Factor b(in.read(2, kU64), transposes_b);
  for (size_t column = 0; column < product.shape.n / kTileRows; ++column) {
    product.multiply(a, b.load(in.builder.word(column), tile & 1, 2), &sums[4 * column]);
  }
  write_sums(in, 0, product.d, sums);
}

void wgmma(Instruction& in) {
  const std::string_view action = in.take_one("mma_async fence commit_group wait_group");
  converge(in);
  if (action == "mma_async") multiply(in);
  if (action == "wait_group") in.read_constant(0);
}

}  // namespace

Rules wgmma_rules() { return {{"wgmma", wgmma}}; }

}  // namespace softwarp::ptx
