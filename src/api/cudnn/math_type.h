#pragma once

#include "api/cudnn/declarations.h"
#include "hostmath/dnn/convolution/convolution.h"

// Decides when cuDNN runs fp32 data on tensor cores, which round their inputs. `sm` is the card's
// compute capability.
namespace softwarp::api::cudnn {

/// What a math type allows for tensors of this type.
hostmath::Rounding input_rounding(cudnnMathType_t math, hostmath::Type type, unsigned sm);

/// The same for a convolution. With one channel in a group, as in a depthwise one, there is no sum
/// over channels for tensor cores to do.
hostmath::Rounding input_rounding(cudnnMathType_t math,
                                  const hostmath::dnn::Convolution& convolution, unsigned sm);

/// Whether an algorithm of the legacy API has kernels for tensor cores.
bool uses_tensor_cores(hostmath::dnn::Pass pass, int algorithm);

}  // namespace softwarp::api::cudnn
