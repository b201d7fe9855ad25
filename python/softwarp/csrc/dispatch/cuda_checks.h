#pragma once

// The argument checks that CUDA kernels make and CPU kernels do not.

#include <string_view>

#include "common/operator.h"

namespace softwarp::bridge {

/// The card that the call is on. Throws PyTorch's usual errors if its tensors are not all there.
c10::Device common_device(const Call& call);

/// The further checks for an Operator::base_name(), or null.
CudaCheck find_cuda_check(std::string_view base_name);

}  // namespace softwarp::bridge
