#include "api/cudnn/math_type.h"

#include "api/math/host_math.h"

namespace softwarp::api::cudnn {

using hostmath::Rounding;
using hostmath::dnn::Pass;

// API Reference, cudnnMathType_t: only CUDNN_FMA_MATH forbids TF32.
Rounding input_rounding(cudnnMathType_t math, hostmath::Type type, unsigned sm) {
  if (type != hostmath::Type::F32 || math == CUDNN_FMA_MATH) return Rounding::None;
  if (math == CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION && sm >= 70) return Rounding::F16;
  return allows_tf32(sm) ? Rounding::TF32 : Rounding::None;
}

Rounding input_rounding(cudnnMathType_t math, const hostmath::dnn::Convolution& c, unsigned sm) {
  const hostmath::Type input = (c.pass == Pass::Forward ? c.x : c.y).type;
  return c.w.size[1] > 1 ? input_rounding(math, input, sm) : Rounding::None;
}

// Developer Guide, "Legacy API", "Supported Algorithms".
bool uses_tensor_cores(Pass pass, int algorithm) {
  if (pass == Pass::Forward) {
    return algorithm == CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM ||
           algorithm == CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD_NONFUSED;
  }
  if (pass == Pass::BackwardData) {
    return algorithm == CUDNN_CONVOLUTION_BWD_DATA_ALGO_1 ||
           algorithm == CUDNN_CONVOLUTION_BWD_DATA_ALGO_WINOGRAD_NONFUSED;
  }
  return algorithm == CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1 ||
         algorithm == CUDNN_CONVOLUTION_BWD_FILTER_ALGO_WINOGRAD_NONFUSED;
}

}  // namespace softwarp::api::cudnn
