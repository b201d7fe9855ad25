#pragma once

// A linear layer with an INT4 base and a sparse FP32 residual:
//   Y[m,n] = scales[n] * sum_k X[m,k] * q[n,k] + alpha * sum_j values[j] * X[m,columns[j]]

#include <cstddef>
#include <cstdint>
#include <memory>

#include "lowbit/matrix.h"
#include "lowbit/ortho_weights.h"

namespace lowbit::ortho {

enum class Kernel {
  Auto,
  SmallBatch,  ///< At most kSmallBatchRows rows. Reads each weight once.
  TensorCore,  ///< Rounds the input to INT8 for the base. Needs a workspace, and sm_75 or later.
  CudaCore,
};

constexpr int kSmallBatchRows = 8;

/// Whether the current device can run Kernel::TensorCore.
LOWBIT_API bool has_tensor_cores();

/// Several threads may call the const functions at once, each with its own workspace.
class LOWBIT_API Layer {
 public:
  /// Copies the weights to the current device, and waits for the copy.
  explicit Layer(const Weights& weights);
  Layer(Layer&&) noexcept;
  Layer& operator=(Layer&&) noexcept;
  ~Layer();

  int64_t out_features() const;
  int64_t in_features() const;

  /// The residual's factor, 1 by default. At 0 the residual is not read. Work that is already
  /// queued keeps the old value.
  void set_alpha(float alpha);
  float alpha() const;

  /// See Weights::input_scale.
  void set_input_scale(float scale);
  float input_scale() const;

  /// The kernel that `forward` runs. Throws if a forced one cannot run.
  Kernel choose(int64_t rows, Kernel kernel = Kernel::Auto) const;

  /// Enough for up to `rows` rows of this type, at any alpha and input scale.
  size_t workspace_bytes(int64_t rows, DataType input, Kernel kernel = Kernel::Auto) const;

  /// Queues y [M,N] = x [M,K] * W^T. It neither allocates nor waits, so a graph can
  /// capture it. If an argument is refused, nothing is queued.
  void forward(const ConstMatrix& x, const Matrix& y, Workspace workspace = {},
               Stream stream = nullptr, Kernel kernel = Kernel::Auto) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace lowbit::ortho
