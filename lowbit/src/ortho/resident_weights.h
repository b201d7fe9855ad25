#pragma once

// Repacks weights into the kernels' layout (kernels/layout.h), and owns their device memory.

#include "common/card.h"
#include "lowbit/ortho_weights.h"
#include "ortho/kernels/layout.h"

namespace lowbit::ortho {

/// Valid weights, copied to the current device in the kernels' layout.
class ResidentWeights {
 public:
  explicit ResidentWeights(const Weights& weights);

  const DeviceWeights& view() const { return view_; }
  bool has_residual() const { return entries_ != nullptr; }

 private:
  DeviceMemory tiles_, scales_, row_offsets_, entries_;
  DeviceWeights view_{};
};

}  // namespace lowbit::ortho
