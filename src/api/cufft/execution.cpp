#include <vector>

#include "api/cufft/plan.h"
#include "api/entry/status_codes.h"
#include "api/math/host_math.h"
#include "support/device_address.h"

namespace softwarp::api::cufft {
namespace {

using hostmath::fft::is_real;

void check(const Bounds& bounds, const char* name, const hostmath::dnn::Tensor& side, Use use) {
  const int64_t components = side.size[side.rank - 1];
  std::vector<Axis> axes(side.rank - 1);
  for (int d = 0; d < side.rank - 1; ++d) axes[d] = {side.size[d], side.stride[d] / components};
  bounds.check(name, side.data, components * size_of(side.type), axes, use);
  // The cuFFT manual requires real data, too, to be aligned to the complex type.
  if (reinterpret_cast<uintptr_t>(side.data) % (2 * size_of(side.type)) != 0) {
    throw Error(Status::InvalidValue, "{} is not aligned to {} bytes", name,
                2 * size_of(side.type));
  }
}

/// `type` is that of the call, if it has one. A real transform has only one direction.
cufftResult execute(const char* name, cufftHandle handle, std::optional<cufftType> type,
                    void* input, void* output, int direction = CUFFT_FORWARD) {
  const auto plan = to_made_plan(handle);
  const Problem& problem = *plan->problem;  // NOLINT(bugprone-unchecked-optional-access)
  if (type && data_types_of(*type) != std::array{problem.input, problem.output}) {
    throw Error(own_status(CUFFT_INVALID_TYPE), "the plan is for another type of transform");
  }
  auto transform = problem.bind(input, output, direction == CUFFT_FORWARD);
  if (problem.input != problem.output) {
    transform.forward = is_real(transform.in);
  } else if (direction != CUFFT_FORWARD && direction != CUFFT_INVERSE) {
    throw Error(Status::InvalidValue, "the direction is {}, but must be -1 or 1", direction);
  }
  const MathStream stream(plan->stream);
  const Bounds bounds(stream.context());
  check(bounds, "the input", transform.in, Use::Read);
  check(bounds, "the output", transform.out, Use::Write);
  for (auto* side : {&transform.in, &transform.out}) side->data = host_address(side->data);
  stream.submit(name, [transform] { hostmath::fft::compute(transform); });
  return CUFFT_SUCCESS;
}

}  // namespace

cufftResult cufftExecC2C(cufftHandle plan, cufftComplex* input, cufftComplex* output,
                         int direction) {
  return execute(__func__, plan, CUFFT_C2C, input, output, direction);
}

cufftResult cufftExecR2C(cufftHandle plan, cufftReal* input, cufftComplex* output) {
  return execute(__func__, plan, CUFFT_R2C, input, output);
}

cufftResult cufftExecC2R(cufftHandle plan, cufftComplex* input, cufftReal* output) {
  return execute(__func__, plan, CUFFT_C2R, input, output);
}

cufftResult cufftExecZ2Z(cufftHandle plan, cufftDoubleComplex* input, cufftDoubleComplex* output,
                         int direction) {
  return execute(__func__, plan, CUFFT_Z2Z, input, output, direction);
}

cufftResult cufftExecD2Z(cufftHandle plan, cufftDoubleReal* input, cufftDoubleComplex* output) {
  return execute(__func__, plan, CUFFT_D2Z, input, output);
}

cufftResult cufftExecZ2D(cufftHandle plan, cufftDoubleComplex* input, cufftDoubleReal* output) {
  return execute(__func__, plan, CUFFT_Z2D, input, output);
}

cufftResult cufftXtExec(cufftHandle plan, void* input, void* output, int direction) {
  return execute(__func__, plan, {}, input, output, direction);
}

}  // namespace softwarp::api::cufft
