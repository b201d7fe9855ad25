#include "fp4/checks.h"

#include "common/errors.h"
#include "fp4/formats.h"

namespace lowbit::fp4_gemm {

void check_shape(FP4GemmType type, DataType output, const Shape& shape) {
  const auto [m, n, k, batches] = shape;
  const TypeTraits& known = traits(type);
  require_range("m", m, 0, kMaxSize);
  require_range("n", n, 1, kMaxSize);
  require(k % known.k_multiple == 0, "k is ", k, ", but ", known.name, " needs a multiple of ",
          known.k_multiple);
  const size_t bytes = size_of(output);
  require(n * bytes % 16 == 0, "n is ", n, ", but an output of ", 8 * bytes,
          " bits needs a multiple of ", 16 / bytes);
  value_bytes(known.a, m, k, batches);
  value_bytes(known.b, n, k, batches);
  require(int64_t{m} * n * batches <= kMaxElements, "D has more than ", kMaxElements, " elements");
}

void check_operands(const Card& card, FP4GemmType type, const Problem& problem, Workspace workspace,
                    size_t needed) {
  const int device = Card::current().device;
  require(device == card.device, "the runner was made for device ", card.device,
          ", but the current device is ", device);

  const auto [m, n, k, batches] = problem.shape;
  const TypeTraits& known = traits(type);
  const Operand d = check_buffer(card, "D", problem.d, size_of(problem.output) * batches * m * n);
  const Operand inputs[] = {
      check_buffer(card, "A", problem.a, value_bytes(known.a, m, k, batches)),
      check_buffer(card, "B", problem.b, value_bytes(known.b, n, k, batches)),
      check_buffer(card, "input_sf", problem.a_scales, scale_bytes(known.a, m, k, batches)),
      check_buffer(card, "weight_sf", problem.b_scales, scale_bytes(known.b, n, k, batches)),
      check_float(card, "global_sf", problem.alpha)};
  for (const Operand& input : inputs) require_disjoint(d, input);
  if (needed == 0) return;
  const Operand scratch = check_workspace(card, workspace, needed);
  require_disjoint(scratch, d);
  for (const Operand& input : inputs) require_disjoint(scratch, input);
}

}  // namespace lowbit::fp4_gemm
