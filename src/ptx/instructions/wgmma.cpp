#include <fmt/core.h>

#include <array>
#include <bit>
#include <string>

#include "ir/matrix_descriptor.h"
#include "ptx/instructions/matrix.h"
#include "ptx/instructions/rules.h"

// PTX ISA, "wgmma". Each of the warpgroup's four warps computes its own 16 rows of D, with the same
// tile operations as mma. The result is complete at once, so fences and waits have nothing to do.

namespace softwarp::ptx {
namespace {

using ir::kTileRows;

constexpr uint32_t kMaxN = 256;

const std::string& shapes_with(uint32_t k) {
  static const auto& shapes = *new auto([] {
    std::array<std::string, 9> by_k;
    for (uint32_t power = 3; power < by_k.size(); ++power) {
      for (uint32_t n = kTileRows; n <= kMaxN; n += kTileRows) {
        by_k[power] += fmt::format("m64n{}k{} ", n, 1U << power);
      }
    }
    return by_k;
  }());
  return shapes[std::countr_zero(k)];
}

/// A or B in shared memory, as a matrix descriptor gives it.
class SharedMultiplicand {
 public:
  SharedMultiplicand(Term descriptor, bool transposed)
      : layout_(read_layout(descriptor)),
        transposed_(transposed),
        lane_(descriptor.builder->special(ir::SpecialRegister::Lane)) {}

  /// Loads `count` tiles. Lanes 8 i to 8 i + 7 select tile i: it has the rows of A, or columns of
  /// B, from 8 * `mn_tile` on, and the first or second 16 bytes along K, as `k_tile` is 0 or 1.
  [[nodiscard]] Terms load(Term mn_tile, Term k_tile, size_t count) const {
    const Term row = lane_ & 7;
    const Term address = transposed_ ? layout_.mn_major_address(mn_tile, k_tile * kTileRows + row)
                                     : layout_.k_major_address(mn_tile * kTileRows + row, k_tile);
    return load_tiles({ir::Space::Shared, address}, count, transposed_);
  }

 private:
  static ir::MatrixDescriptor<Term, Term> read_layout(Term descriptor) {
    const Term high = apply(Op::HighWord, descriptor);
    const Term mode = high >> 30;
    return {apply(Op::LowWord, descriptor), high, -mode & 3, not_equal(mode, 0)};
  }

  ir::MatrixDescriptor<Term, Term> layout_;
  bool transposed_;
  Term lane_;
};

void multiply(Instruction& in) {
  Matmul matmul{.d = MatrixType::take(in), .a = MatrixType::take(in), .b = MatrixType::take(in)};
  matmul.c = matmul.d;
  matmul.take_options(in);
  if (matmul.a == "f64" || matmul.a.bits == 4) in.refuse();
  matmul.shape = MatrixShape::take(in, shapes_with(2 * matmul.a.per_row()));

  const bool in_registers = in.operand(1).kind == Operand::Kind::Vector;
  const bool is_float = matmul.d != "s32";
  const auto negated = [&](size_t index) { return is_float && in.read_constant(index) != 1; };
  const bool negates = negated(4) != negated(5);
  const bool may_transpose = matmul.a.bits == 16;
  const bool transposes_b = may_transpose && in.read_constant(in_registers ? 6 : 7) != 0;

  const Term tile = in.builder.special(ir::SpecialRegister::Lane) >> 3;
  const Term warp = in.builder.special(ir::SpecialRegister::Warp) & 3;
  Terms a = in_registers
                ? in.read_vector(1, kU32, 4)
                : SharedMultiplicand(in.read(1, kU64), may_transpose && in.read_constant(6) != 0)
                      .load(warp * 2 + (tile & 1), tile >> 1, 4);
  const uint64_t signs = low_bits(32) / low_bits(matmul.a.bits) << (matmul.a.bits - 1);
  for (Term& each : a) each = negates ? each ^ signs : each;

  Terms accumulators = read_accumulator(in, 0, matmul.d, matmul.shape.n / 2);
  const Term scale_d = in.read(3, kPred);
  for (Term& sum : accumulators) sum = select(scale_d, sum, 0);
  const SharedMultiplicand b(in.read(2, kU64), transposes_b);
  for (size_t column = 0; column < matmul.shape.n / kTileRows; ++column) {
    matmul.multiply(a, b.load(in.builder.word(column), tile & 1, 2), &accumulators[4 * column]);
  }
  write_accumulator(in, 0, matmul.d, accumulators);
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
