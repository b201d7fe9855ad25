#include "common/operands.h"
#include "lowbit/ortho.h"
#include "ortho/checks.h"
#include "ortho/kernels/kernels.h"
#include "ortho/resident_weights.h"

namespace lowbit::ortho {
namespace {

/// The byte offsets of a PreparedInput's arrays in the workspace. The tiles are at offset 0.
struct WorkspacePlan {
  WorkspacePlan(const ResidentWeights& weights, int64_t rows, DataType type) {
    const size_t padded = round_up(rows, kGroupRows);
    scales = padded * weights.view().k_tiles * kTileK;
    columns = scales + padded * sizeof(RowScale);
    bytes = columns + (weights.has_residual() ? padded * weights.view().k * size_of(type) : 0);
  }

  PreparedInput place(void* workspace) const {
    auto* start = static_cast<char*>(workspace);
    return {reinterpret_cast<uint4*>(start), reinterpret_cast<RowScale*>(start + scales),
            start + columns};
  }

  size_t scales, columns, bytes;
};

/// Returns the compute capability that the kernels were compiled for.
int load_kernels(const Card& card) {
  load_small_batch(card);
  load_cuda_core(card);
  load_prepare(card);
  return load_tensor_core(card);
}

/// A new card may be running PTX that was compiled for an old one.
bool runs_tensor_cores(const Card& card, int compiled_for) {
  return card.capability >= kFirstTensorCoreArch && compiled_for >= kFirstTensorCoreArch;
}

bool is_aligned(const Operand& x, int64_t columns) {
  return x.address % 16 == 0 && x.pitch % 16 == 0 && columns % 8 == 0;
}

}  // namespace

struct Layer::State {
  explicit State(const Weights& source) : weights(source), input_scale(source.input_scale) {}

  bool has_tensor_cores() const { return runs_tensor_cores(card, compiled_for); }

  Card card = Card::current();
  int compiled_for = load_kernels(card);
  ResidentWeights weights;
  float input_scale;
  float alpha = 1;
};

bool has_tensor_cores() {
  const Card card = Card::current();
  return runs_tensor_cores(card, load_tensor_core(card));
}

Layer::Layer(const Weights& weights) {
  validate(weights);
  state_ = std::make_unique<State>(weights);
}

Layer::Layer(Layer&&) noexcept = default;
Layer& Layer::operator=(Layer&&) noexcept = default;
Layer::~Layer() = default;

int64_t Layer::out_features() const { return state_->weights.view().n; }
int64_t Layer::in_features() const { return state_->weights.view().k; }
float Layer::alpha() const { return state_->alpha; }
float Layer::input_scale() const { return state_->input_scale; }

void Layer::set_alpha(float alpha) {
  require(std::isfinite(alpha), "alpha is not finite: ", alpha);
  state_->alpha = alpha;
}

void Layer::set_input_scale(float scale) {
  check_input_scale(scale);
  state_->input_scale = scale;
}

Kernel Layer::choose(int64_t rows, Kernel kernel) const {
  require_range("the number of rows", rows, 0, kMaxRows);
  const int capability = state_->card.capability;
  switch (kernel) {
    case Kernel::Auto:
      if (rows <= kSmallBatchRows) return Kernel::SmallBatch;
      return state_->has_tensor_cores() ? Kernel::TensorCore : Kernel::CudaCore;
    case Kernel::SmallBatch:
      require(rows <= kSmallBatchRows, "the small-batch kernel takes at most ", kSmallBatchRows,
              " rows, not ", rows);
      return kernel;
    case Kernel::TensorCore:
      if (state_->has_tensor_cores()) return kernel;
      if (capability < kFirstTensorCoreArch) {
        fail(Error::Kind::Unsupported, "the tensor-core kernel needs the integer tensor cores of ",
             "sm_75 or later, but device ", state_->card.device, " is sm_", capability);
      }
      fail(Error::Kind::Unsupported, "the tensor-core kernel needs code for sm_75 or later, but ",
           "this build of lowbit runs code for sm_", state_->compiled_for, " here; add ",
           capability, " to CMAKE_CUDA_ARCHITECTURES");
    case Kernel::CudaCore: return kernel;
  }
  fail(Error::Kind::InvalidArgument, "invalid kernel ", static_cast<int>(kernel));
}

size_t Layer::workspace_bytes(int64_t rows, DataType input, Kernel kernel) const {
  size_of(input);  // Refuses an unknown type, whichever kernel is chosen.
  if (choose(rows, kernel) != Kernel::TensorCore) return 0;
  return WorkspacePlan(state_->weights, rows, input).bytes;
}

void Layer::forward(const ConstMatrix& x, const Matrix& y, Workspace workspace, Stream stream,
                    Kernel kernel) const {
  const Card& card = state_->card;
  const ResidentWeights& weights = state_->weights;
  kernel = choose(x.rows, kernel);
  require(x.columns == in_features(), "the input has ", x.columns,
          " columns, but the layer has in_features = ", in_features());
  require(y.columns == out_features(), "the output has ", y.columns,
          " columns, but the layer has out_features = ", out_features());
  require(x.rows == y.rows, "the input has ", x.rows, " rows, but the output has ", y.rows);
  card.require_current();
  const Operand input = check_matrix(card, "the input", x);
  const Operand output = check_matrix(card, "the output", y);
  if (x.rows == 0) return;
  require_disjoint(input, output);

  Problem problem{};
  problem.weights = weights.view();
  problem.x = x.data;
  problem.y = y.data;
  problem.x_stride = x.stride;
  problem.y_stride = y.stride;
  problem.x_type = x.type;
  problem.y_type = y.type;
  problem.m = static_cast<int>(x.rows);
  problem.alpha = weights.has_residual() ? state_->alpha : 0;
  problem.input_scale = state_->input_scale;
  problem.x_aligned = is_aligned(input, x.columns);

  if (kernel == Kernel::SmallBatch) {
    run_small_batch(problem, stream);
  } else if (kernel == Kernel::CudaCore) {
    run_cuda_core(problem, stream);
  } else {
    const WorkspacePlan plan(weights, x.rows, x.type);
    const Operand scratch = check_workspace(card, workspace, plan.bytes);
    require_disjoint(scratch, input);
    require_disjoint(scratch, output);
    const PreparedInput prepared = plan.place(workspace.data);
    run_prepare(problem, prepared, stream);
    run_tensor_core(problem, prepared, card, stream);
  }
}

}  // namespace lowbit::ortho
