#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "api/cudnn/backend.h"
#include "api/cudnn/convolution.h"

namespace softwarp::api::cudnn {

/// A tensor of an operation graph.
struct GraphTensor {
  int64_t id;
  Layout layout;
  int64_t alignment;
  bool is_virtual;

  /// Throws unless the descriptor is complete.
  static GraphTensor of(const Descriptor& descriptor);
};

ConvolutionSettings convolution_settings(const Descriptor& descriptor);

/// Throws Error(InvalidValue) if an operation is incomplete or its shapes are inconsistent.
void check_operation(const Descriptor& operation);

/// What an engine runs: a convolution, a chain of pointwise operations, or one after the
/// other.
struct Program {
  struct PointwiseOp {
    dnn::PostOp step;
    std::optional<GraphTensor> operand;
  };

  std::optional<dnn::Convolution> convolution;  ///< Without data pointers.
  std::vector<GraphTensor> inputs;  ///< In the order x, w, y; or the chain's first value.
  std::vector<PointwiseOp> chain;
  GraphTensor output;

  /// Throws Error(NotSupported), with the reason, for any other graph.
  static Program of(const Descriptor& graph);

  /// `pointers` are by the tensors' ids.
  cudnnStatus_t run(const Call& call, const std::map<int64_t, void*>& pointers) const;
};

}  // namespace softwarp::api::cudnn
