#include <array>
#include <functional>
#include <limits>
#include <utility>

#include "api/cudnn/rnn.h"
#include "hostmath/base/convert.h"

namespace softwarp::api::cudnn {
namespace {

// So that no count of parameters can overflow.
constexpr int kMaxSize = 1 << 20;
constexpr int kMaxLayers = 1 << 12;

/// Tells the caller where some of the weights are, and their shape. A negative offset means none.
void locate(const RnnSettings& settings, const void* weights, int64_t offset, int64_t rows,
            int64_t columns, cudnnTensorDescriptor_t descriptor, void** address) {
  // Callers may pass null for the weights, in order to learn offsets.
  const uintptr_t start =
      reinterpret_cast<uintptr_t>(weights) + offset * size_of(settings.network.type);
  store_optional(address, offset < 0 ? nullptr : reinterpret_cast<void*>(start));
  if (descriptor == nullptr) return;
  const Tensor shape = Tensor::of(nullptr, settings.network.type, {1, rows, columns});
  assign(descriptor, Layout{settings.type, offset < 0 ? Tensor{} : shape});
}

}  // namespace

cudnnStatus_t cudnnCreateRNNDescriptor(cudnnRNNDescriptor_t* descriptor) {
  return create<RnnSettings>(descriptor);
}

cudnnStatus_t cudnnDestroyRNNDescriptor(cudnnRNNDescriptor_t descriptor) {
  return destroy<RnnSettings>(descriptor);
}

cudnnStatus_t cudnnSetRNNDescriptor_v8(cudnnRNNDescriptor_t descriptor, cudnnRNNAlgo_t algorithm,
                                       cudnnRNNMode_t cell, cudnnRNNBiasMode_t bias,
                                       cudnnDirectionMode_t direction, cudnnRNNInputMode_t input,
                                       cudnnDataType_t type, cudnnDataType_t precision,
                                       cudnnMathType_t math, int32_t inputs, int32_t hidden,
                                       int32_t projected, int32_t layers,
                                       cudnnDropoutDescriptor_t dropout, uint32_t flags) {
  require_in_range("the algorithm", algorithm, CUDNN_RNN_ALGO_COUNT - 1);
  require_in_range("the cell mode", cell, CUDNN_GRU);
  require_in_range("the bias mode", bias, CUDNN_RNN_SINGLE_REC_BIAS);
  require_in_range("the direction", direction, CUDNN_BIDIRECTIONAL);
  require_in_range("the input mode", input, CUDNN_SKIP_INPUT);
  require_in_range("the math type", math, CUDNN_FMA_MATH);
  require(inputs > 0 && hidden > 0 && layers > 0,
          "the input size is {}, the hidden size {} and the layers {}, but each must be positive",
          inputs, hidden, layers);
  require_supported(std::max(inputs, hidden) <= kMaxSize && layers <= kMaxLayers,
                    "sizes are limited to {}, and layers to {}", kMaxSize, kMaxLayers);
  require_in_range("the projected size", projected, hidden);
  const dnn::Network network{
      .cell = static_cast<dnn::Cell>(cell),
      .type = to_type(type, "the network"),
      .inputs = inputs,
      .hidden = hidden,
      .outputs = projected == 0 ? hidden : projected,
      .layers = layers,
      .directions = direction == CUDNN_BIDIRECTIONAL ? 2 : 1,
      .has_input_bias = bias == CUDNN_RNN_DOUBLE_BIAS || bias == CUDNN_RNN_SINGLE_INP_BIAS,
      .has_recurrent_bias = bias == CUDNN_RNN_DOUBLE_BIAS || bias == CUDNN_RNN_SINGLE_REC_BIAS,
      .skips_input = input == CUDNN_SKIP_INPUT};
  require_supported(!network.projects() || cell == CUDNN_LSTM,
                    "only an LSTM can have a projection");
  require(!network.skips_input || inputs == hidden,
          "with CUDNN_SKIP_INPUT, the input size must be the hidden size");
  require(
      precision == type || to_type(precision, "the computation") == accumulator_type(network.type),
      "the math precision does not match the data type");
  return assign(descriptor,
                RnnSettings{network, dropout, type, flags, algorithm, bias, precision, math});
}

cudnnStatus_t cudnnGetRNNDescriptor_v8(cudnnRNNDescriptor_t descriptor, cudnnRNNAlgo_t* algorithm,
                                       cudnnRNNMode_t* cell, cudnnRNNBiasMode_t* bias,
                                       cudnnDirectionMode_t* direction, cudnnRNNInputMode_t* input,
                                       cudnnDataType_t* type, cudnnDataType_t* precision,
                                       cudnnMathType_t* math, int32_t* inputs, int32_t* hidden,
                                       int32_t* projected, int32_t* layers,
                                       cudnnDropoutDescriptor_t* dropout, uint32_t* flags) {
  const RnnSettings& settings = RnnSettings::of(descriptor);
  const dnn::Network& network = settings.network;
  store_optional(algorithm, settings.algorithm);
  store_optional(cell, network.cell);
  store_optional(bias, settings.bias);
  store_optional(direction, network.directions - 1);
  store_optional(input, network.skips_input);
  store_optional(type, settings.type);
  store_optional(precision, settings.precision);
  store_optional(math, settings.math);
  store_optional(inputs, network.inputs);
  store_optional(hidden, network.hidden);
  store_optional(projected, network.outputs);
  store_optional(layers, network.layers);
  store_optional(dropout, settings.dropout);
  store_optional(flags, settings.flags);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnRNNSetClip_v9(cudnnRNNDescriptor_t descriptor, cudnnRNNClipMode_t clip,
                                 double lowest, double highest) {
  RnnSettings settings = RnnSettings::of(descriptor);
  require_in_range("the clip mode", clip, CUDNN_RNN_CLIP_MINMAX);
  require(lowest <= highest, "the bounds, {} and {}, are not in order", lowest, highest);
  settings.clip = clip;
  settings.lowest = lowest;
  settings.highest = highest;
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  settings.network.lowest_cell = clip == CUDNN_RNN_CLIP_NONE ? -kInfinity : lowest;
  settings.network.highest_cell = clip == CUDNN_RNN_CLIP_NONE ? kInfinity : highest;
  return assign(descriptor, settings);
}

cudnnStatus_t cudnnRNNGetClip_v9(cudnnRNNDescriptor_t descriptor, cudnnRNNClipMode_t* clip,
                                 double* lowest, double* highest) {
  const RnnSettings& settings = RnnSettings::of(descriptor);
  store_optional(clip, settings.clip);
  store_optional(lowest, settings.lowest);
  store_optional(highest, settings.highest);
  return CUDNN_STATUS_SUCCESS;
}

// Every algorithm is the same one here, and has nothing to compile.
cudnnStatus_t cudnnBuildRNNDynamic(cudnnHandle_t handle, cudnnRNNDescriptor_t descriptor,
                                   int batch) {
  to_handle(handle);
  RnnSettings::of(descriptor);
  require(batch > 0, "the batch size is {}, but must be positive", batch);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetRNNWeightSpaceSize(cudnnHandle_t handle, cudnnRNNDescriptor_t descriptor,
                                         size_t* size) {
  to_handle(handle);
  out(size, "weightSpaceSize") = RnnSettings::of(descriptor).weight_bytes();
  return CUDNN_STATUS_SUCCESS;
}

// The input's gates are numbered first, then the recurrent ones, and then an LSTM's projection.
cudnnStatus_t cudnnGetRNNWeightParams(cudnnHandle_t handle, cudnnRNNDescriptor_t descriptor,
                                      int32_t pass, size_t size, const void* weights,
                                      int32_t number, cudnnTensorDescriptor_t matrix_descriptor,
                                      void** matrix, cudnnTensorDescriptor_t bias_descriptor,
                                      void** bias) {
  to_handle(handle);
  const RnnSettings& settings = RnnSettings::of(descriptor);
  const dnn::Network& n = settings.network;
  require_in_range("the pseudo-layer", pass, n.passes() - 1);
  require_in_range("linLayerID", number, 2 * n.gates() - (n.cell == dnn::Cell::Lstm ? 0 : 1));
  require(std::cmp_greater_equal(size, settings.weight_bytes()),
          "the weight space has {} bytes, but needs {}", size, settings.weight_bytes());
  const dnn::Network::Parameters starts = n.parameters(pass);
  if (number == 2 * n.gates()) {
    locate(settings, weights, starts.projection, n.outputs, n.hidden, matrix_descriptor, matrix);
    locate(settings, weights, -1, 0, 0, bias_descriptor, bias);
    return CUDNN_STATUS_SUCCESS;
  }
  const auto of_gate = [&](int64_t start, int64_t columns, auto... results) {
    const int64_t offset = start < 0 ? -1 : start + number % n.gates() * n.hidden * columns;
    locate(settings, weights, offset, n.hidden, columns, results...);
  };
  if (number < n.gates()) {
    of_gate(starts.input, n.inputs_of(pass / n.directions), matrix_descriptor, matrix);
    of_gate(starts.input_bias, 1, bias_descriptor, bias);
  } else {
    of_gate(starts.recurrent, n.outputs, matrix_descriptor, matrix);
    of_gate(starts.recurrent_bias, 1, bias_descriptor, bias);
  }
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnCreateRNNDataDescriptor(cudnnRNNDataDescriptor_t* descriptor) {
  return create<RnnData>(descriptor);
}

cudnnStatus_t cudnnDestroyRNNDataDescriptor(cudnnRNNDataDescriptor_t descriptor) {
  return destroy<RnnData>(descriptor);
}

cudnnStatus_t cudnnSetRNNDataDescriptor(cudnnRNNDataDescriptor_t descriptor, cudnnDataType_t type,
                                        cudnnRNNDataLayout_t layout, int max_length, int batch,
                                        int width, const int* lengths, void* padding) {
  require_in_range("the layout", layout, CUDNN_RNN_DATA_LAYOUT_BATCH_MAJOR_UNPACKED);
  using Three = std::array<int64_t, 3>;
  Tensor values =
      Layout::of(type, Three{max_length, batch, width}, Three{1, 1, 1}).tensor("the data");
  require(lengths != nullptr || batch == 0, "the array of lengths is null");
  dnn::Sequences sequences{values.row_major(nullptr, values.type), {lengths, lengths + batch}, {}};
  for (const int length : sequences.lengths)
    require_in_range("a sequence's length", length, max_length);
  if (layout == CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED) {
    require(std::ranges::is_sorted(sequences.lengths, std::greater()),
            "packed sequences must be sorted, with the longest first");
    sequences.values = Tensor::of(nullptr, values.type, {sequences.tokens(), width});
  } else if (layout == CUDNN_RNN_DATA_LAYOUT_BATCH_MAJOR_UNPACKED) {
    sequences.values.stride = {width, int64_t{max_length} * width, 1};
  }
  if (padding != nullptr) sequences.padding = hostmath::read_scalar(padding, values.type).real();
  return assign(descriptor, RnnData{std::move(sequences), type, layout, max_length});
}

cudnnStatus_t cudnnGetRNNDataDescriptor(cudnnRNNDataDescriptor_t descriptor, cudnnDataType_t* type,
                                        cudnnRNNDataLayout_t* layout, int* max_length, int* batch,
                                        int* width, int requested, int* lengths, void* padding) {
  const auto& data = value_of<RnnData>(descriptor, "the descriptor");
  const Tensor& values = data.sequences.values;
  const int count = static_cast<int>(data.sequences.lengths.size());
  require(requested == 0 || requested >= count,
          "arrayLengthRequested is {}, but the batch has {} sequences", requested, count);
  store_optional(type, data.type);
  store_optional(layout, data.layout);
  store_optional(max_length, data.max_length);
  store_optional(batch, count);
  store_optional(width, values.size[values.rank - 1]);
  store_optional_array(lengths, data.sequences.lengths, std::min(requested, count));
  if (padding != nullptr) {
    hostmath::write_scalar(padding, values.type, data.sequences.padding.value_or(0));
  }
  return CUDNN_STATUS_SUCCESS;
}

}  // namespace softwarp::api::cudnn
