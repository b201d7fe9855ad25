#pragma once

#include <cstdint>
#include <span>

#include "hostmath/dnn/tensor.h"

namespace softwarp::hostmath::dnn {

/// Connectionist temporal classification. The blank is class 0.
struct Ctc {
  Tensor scores;         ///< Time x batch x classes.
  Tensor costs;          ///< One for each sample.
  Tensor gradients;      ///< Like the scores, or with no data.
  bool softmax = false;  ///< The scores are logits, rather than probabilities.
  /// A sample with too few time steps for its labels has a cost of 0. If this is set its gradient
  /// is zeroed; otherwise the gradient is not written.
  bool zeroes_impossible = true;
};

/// `labels` are those of all samples, one after the other. Lengths and labels must be in range.
void ctc_loss(const Ctc& ctc, std::span<const int32_t> labels,
              std::span<const int32_t> label_lengths, std::span<const int32_t> input_lengths);

}  // namespace softwarp::hostmath::dnn
