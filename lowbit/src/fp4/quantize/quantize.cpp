#include "common/errors.h"
#include "fp4/formats.h"
#include "fp4/quantize/kernels.h"

namespace lowbit::fp4_gemm {
namespace {

Operand check_input(const Card& card, const ConstMatrix& x) {
  require_range("the number of rows", x.rows, 0, kMaxRows);
  require_range("k", x.columns, 1, kMaxSize);
  return check_matrix(card, "x", x);
}

}  // namespace

void compute_global_scale(float* global_scale, const ConstMatrix& x, Stream stream) {
  const Card card = Card::current();
  const Operand input = check_input(card, x);
  const Operand output = check_float(card, "global_scale", global_scale);
  if (x.rows > 0) require_disjoint(output, input);
  launch_global_scale(card, global_scale, x, stream);
}

void compute_alpha(float* alpha, const float* input_scale, const float* weight_scale,
                   Stream stream) {
  const Card card = Card::current();
  check_float(card, "alpha", alpha);
  check_float(card, "input_scale", input_scale);
  check_float(card, "weight_scale", weight_scale);
  launch_alpha(alpha, input_scale, weight_scale, stream);
}

void quantize(Format format, void* values, void* scales, const ConstMatrix& x,
              const float* global_scale, int batch_count, Stream stream) {
  const Card card = Card::current();
  const Operand input = check_input(card, x);
  require_range("batch_count", batch_count, 1, kMaxBatches);
  require(x.rows % batch_count == 0, "the ", x.rows, " rows of x are not ", batch_count,
          " equal batches");
  const int rows = x.rows / batch_count;
  const size_t bytes = value_bytes(format, rows, x.columns, batch_count);
  require(format == Format::NVFP4 || global_scale == nullptr, traits(format).name,
          " has no global scale");
  if (rows == 0) return;

  const Operand outputs[] = {
      check_buffer(card, "values", values, bytes),
      check_buffer(card, "scales", scales, scale_bytes(format, rows, x.columns, batch_count))};
  require_disjoint(outputs[0], outputs[1]);
  for (const Operand& output : outputs) {
    require_disjoint(output, input);
    if (format == Format::NVFP4) {
      require_disjoint(output, check_float(card, "global_scale", global_scale));
    }
  }
  launch_quantize(format, values, scales, x, global_scale, batch_count, stream);
}

}  // namespace lowbit::fp4_gemm
