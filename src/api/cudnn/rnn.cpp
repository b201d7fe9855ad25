// The forward and backward passes of recurrent networks. Sequence lengths come from the data
// descriptors. Their copy on the device, which cuDNN 9 no longer needs, is not read.

#include "api/cudnn/rnn.h"

#include <cstring>

#include "api/cudnn/dropout.h"
#include "api/cudnn/math_type.h"
#include "hostmath/openblas/openblas.h"

namespace softwarp::api::cudnn {
namespace {

// With the limits on a network's size, no count of bytes can then overflow.
constexpr double kMaxReserveElements = 0x1p52;

/// What the three passes have in common.
class RnnCall : public Call {
 public:
  RnnCall(cudnnHandle_t handle, cudnnRNNDescriptor_t descriptor, cudnnRNNDataDescriptor_t x)
      : Call(handle),
        settings_(RnnSettings::of(descriptor)),
        x_(value_of<RnnData>(x, "the descriptor of x")),
        tokens_(x_.sequences.tokens()) {
    const dnn::Network& n = settings_.network;
    check_type(n.type);
    require_data("x", x_, n.inputs);
    const bool padded = x_.layout != CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED &&
                        tokens_ < std::ssize(x_.sequences.lengths) * x_.max_length;
    require(!padded || (settings_.flags & CUDNN_RNN_PADDED_IO_ENABLED) != 0,
            "padded sequences need CUDNN_RNN_PADDED_IO_ENABLED in the RNN descriptor");
    require_supported(
        static_cast<double>(tokens_) * n.passes() * (n.inputs + n.hidden) < kMaxReserveElements,
        "{} vectors of input are too many for this network", tokens_);
  }

  [[nodiscard]] int64_t tokens() const { return tokens_; }

  [[nodiscard]] int64_t workspace_bytes(bool training) const {
    return settings_.network.workspace_bytes(tokens_, training);
  }

  [[nodiscard]] int64_t reserve_bytes(bool training) const {
    return training ? settings_.network.reserve_bytes(tokens_) : 0;
  }

  [[nodiscard]] dnn::Network network(bool training) const {
    hostmath::openblas::load();
    dnn::Network result = settings_.network;
    result.rounding = settings_.precision == CUDNN_DATA_HALF
                          ? hostmath::Rounding::F16Accumulate
                          : input_rounding(settings_.math, result.type, stream().sm());
    if (training && result.layers > 1 && settings_.dropout != nullptr) {
      const Dropout& dropout = Dropout::of(settings_.dropout);
      result.dropout = dropout.probability;
      result.generator = dropout.generator(*this);
    }
    return result;
  }

  [[nodiscard]] dnn::Sequences inputs(const char* name, const void* data, Use use) const {
    return bound(name, x_, data, use);
  }

  [[nodiscard]] dnn::Sequences outputs(const char* name, cudnnRNNDataDescriptor_t descriptor,
                                       const void* data, Use use) const {
    const auto& y = value_of<RnnData>(descriptor, "the descriptor of y");
    require_data("y", y, settings_.network.inputs_of(1));
    require(y.sequences.lengths == x_.sequences.lengths && y.layout == x_.layout,
            "x and y differ in layout, or in the lengths of their sequences");
    return bound(name, y, data, use);
  }

  [[nodiscard]] dnn::States states(cudnnTensorDescriptor_t hidden_descriptor, const void* hidden,
                                   cudnnTensorDescriptor_t cell_descriptor, const void* cell,
                                   Use use) const {
    const dnn::Network& n = settings_.network;
    return {state("the hidden state", hidden_descriptor, hidden, n.outputs, use),
            state("the cell state", cell_descriptor, n.cell == dnn::Cell::Lstm ? cell : nullptr,
                  n.hidden, use)};
  }

  [[nodiscard]] std::byte* weights(const void* data, size_t size, Use use) const {
    return memory("the weight space", data, size, settings_.weight_bytes(), use);
  }

  [[nodiscard]] std::byte* workspace(void* data, size_t size, bool training) const {
    return memory("the workspace", data, size, workspace_bytes(training));
  }

  [[nodiscard]] std::byte* reserve(void* data, size_t size, bool training) const {
    return memory("the reserve space", data, size, reserve_bytes(training));
  }

 private:
  void require_data(const char* name, const RnnData& data, int64_t width) const {
    const Tensor& values = data.sequences.values;
    require(data.type == settings_.type, "{} and the network differ in data type", name);
    require(values.size[values.rank - 1] == width, "{} has vectors of {}, but needs {}", name,
            values.size[values.rank - 1], width);
  }

  [[nodiscard]] dnn::Sequences bound(const char* name, const RnnData& layout, const void* data,
                                     Use use) const {
    dnn::Sequences sequences = layout.sequences;
    sequences.values = bind(name, sequences.values, data, use);
    return sequences;
  }

  [[nodiscard]] Tensor state(const char* name, cudnnTensorDescriptor_t descriptor, const void* data,
                             int64_t size, Use use) const {
    if (data == nullptr) return {};
    Tensor shape = shape_of(descriptor, name);
    if (shape.count(3) == 1) shape.rank = 3;  // PyTorch adds dimensions of size 1.
    const dnn::Network& n = settings_.network;
    require_like(name, shape,
                 Tensor::of(nullptr, n.type, {n.passes(), std::ssize(x_.sequences.lengths), size}));
    return bind(name, shape, data, use);
  }

  const RnnSettings& settings_;
  const RnnData& x_;
  int64_t tokens_;
};

bool is_training(cudnnForwardMode_t mode) {
  require_in_range("the forward mode", mode, CUDNN_FWD_MODE_TRAINING);
  return mode == CUDNN_FWD_MODE_TRAINING;
}

}  // namespace

cudnnStatus_t cudnnGetRNNTempSpaceSizes(cudnnHandle_t handle, cudnnRNNDescriptor_t descriptor,
                                        cudnnForwardMode_t mode, cudnnRNNDataDescriptor_t x,
                                        size_t* workspace_size, size_t* reserve_size) {
  const RnnCall call(handle, descriptor, x);
  store_optional(workspace_size, call.workspace_bytes(is_training(mode)));
  store_optional(reserve_size, call.reserve_bytes(is_training(mode)));
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnRNNForward(cudnnHandle_t handle, cudnnRNNDescriptor_t descriptor,
                              cudnnForwardMode_t mode, const int32_t* /*lengths*/,
                              cudnnRNNDataDescriptor_t x_descriptor, const void* x,
                              cudnnRNNDataDescriptor_t y_descriptor, void* y,
                              cudnnTensorDescriptor_t h_descriptor, const void* hx, void* hy,
                              cudnnTensorDescriptor_t c_descriptor, const void* cx, void* cy,
                              size_t weights_size, const void* weights, size_t workspace_size,
                              void* workspace, size_t reserve_size, void* reserve) {
  const RnnCall call(handle, descriptor, x_descriptor);
  const bool training = is_training(mode);
  const dnn::Network network = call.network(training);
  const dnn::Memory memory{call.weights(weights, weights_size, Use::Read),
                           call.workspace(workspace, workspace_size, training),
                           call.reserve(reserve, reserve_size, training)};
  const dnn::Sequences in = call.inputs("x", x, Use::Read);
  const dnn::Sequences out = call.outputs("y", y_descriptor, y, Use::Write);
  const dnn::States first = call.states(h_descriptor, hx, c_descriptor, cx, Use::Read);
  const dnn::States last = call.states(h_descriptor, hy, c_descriptor, cy, Use::Write);
  return call.submit("cudnnRNNForward",
                     [=] { dnn::run_forward(network, memory, in, first, out, last); });
}

// The reserve space has all that the backward passes need of x, y, hx and cx.
cudnnStatus_t cudnnRNNBackwardData_v8(
    cudnnHandle_t handle, cudnnRNNDescriptor_t descriptor, const int32_t* /*lengths*/,
    cudnnRNNDataDescriptor_t y_descriptor, const void* /*y*/, const void* dy,
    cudnnRNNDataDescriptor_t x_descriptor, void* dx, cudnnTensorDescriptor_t h_descriptor,
    const void* /*hx*/, const void* dhy, void* dhx, cudnnTensorDescriptor_t c_descriptor,
    const void* /*cx*/, const void* dcy, void* dcx, size_t weights_size, const void* weights,
    size_t workspace_size, void* workspace, size_t reserve_size, void* reserve) {
  const RnnCall call(handle, descriptor, x_descriptor);
  const dnn::Network network = call.network(true);
  const dnn::Memory memory{call.weights(weights, weights_size, Use::Read),
                           call.workspace(workspace, workspace_size, true),
                           call.reserve(reserve, reserve_size, true)};
  const dnn::Sequences in = call.outputs("dy", y_descriptor, dy, Use::Read);
  const dnn::Sequences out = call.inputs("dx", dx, Use::Write);
  const dnn::States dlast = call.states(h_descriptor, dhy, c_descriptor, dcy, Use::Read);
  const dnn::States dfirst = call.states(h_descriptor, dhx, c_descriptor, dcx, Use::Write);
  return call.submit("cudnnRNNBackwardData_v8",
                     [=] { dnn::run_backward(network, memory, in, dlast, out, dfirst); });
}

cudnnStatus_t cudnnRNNBackwardWeights_v8(cudnnHandle_t handle, cudnnRNNDescriptor_t descriptor,
                                         cudnnWgradMode_t mode, const int32_t* /*lengths*/,
                                         cudnnRNNDataDescriptor_t x_descriptor, const void* /*x*/,
                                         cudnnTensorDescriptor_t /*h_descriptor*/,
                                         const void* /*hx*/,
                                         cudnnRNNDataDescriptor_t /*y_descriptor*/,
                                         const void* /*y*/, size_t weights_size, void* dweights,
                                         size_t /*workspace_size*/, void* /*workspace*/,
                                         size_t reserve_size, void* reserve) {
  const RnnCall call(handle, descriptor, x_descriptor);
  require_in_range("the gradient mode", mode, CUDNN_WGRAD_MODE_SET);
  const dnn::Network network = call.network(false);
  const dnn::Memory memory{call.weights(dweights, weights_size, Use::Write), nullptr,
                           call.reserve(reserve, reserve_size, true)};
  return call.submit("cudnnRNNBackwardWeights_v8", [=, tokens = call.tokens()] {
    if (mode == CUDNN_WGRAD_MODE_SET) {
      std::memset(memory.parameters, 0, network.parameter_count() * size_of(network.type));
    }
    dnn::add_parameter_gradients(network, memory, tokens);
  });
}

}  // namespace softwarp::api::cudnn
