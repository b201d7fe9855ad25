#include "api/cudnn/program.h"

#include <algorithm>
#include <array>
#include <climits>
#include <utility>

namespace softwarp::api::cudnn {
namespace {

using dnn::Operation;
using dnn::Pass;
using Name = Descriptor::Name;

/// The attributes of one kind of convolution.
struct ConvolutionKind {
  cudnnBackendDescriptorType_t kind;
  Pass pass;
  Name alpha;
  Name beta;
  Name settings;
  std::array<Name, 3> tensors;  // x, w and y.
  size_t result;
};

#define SOFTWARP_KIND(kind, pass, prefix, x, w, y, result)                                    \
  ConvolutionKind {                                                                           \
    CUDNN_BACKEND_OPERATION_CONVOLUTION_##kind##_DESCRIPTOR, Pass::pass, prefix##_ALPHA,      \
        prefix##_BETA, prefix##_CONV_DESC, {prefix##_##x, prefix##_##w, prefix##_##y}, result \
  }
constexpr std::array kConvolutionKinds{
    SOFTWARP_KIND(FORWARD, Forward, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD, X, W, Y, 2),
    SOFTWARP_KIND(BACKWARD_DATA, BackwardData, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA, DX, W, DY,
                  0),
    SOFTWARP_KIND(BACKWARD_FILTER, BackwardFilter, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER, X,
                  DW, DY, 1),
};
#undef SOFTWARP_KIND

constexpr std::array<std::pair<cudnnPointwiseMode_t, Operation>, 15> kPointwise{{
    {CUDNN_POINTWISE_ADD, Operation::Add},
    {CUDNN_POINTWISE_SUB, Operation::Subtract},
    {CUDNN_POINTWISE_MUL, Operation::Multiply},
    {CUDNN_POINTWISE_DIV, Operation::Divide},
    {CUDNN_POINTWISE_MIN, Operation::Minimum},
    {CUDNN_POINTWISE_MAX, Operation::Maximum},
    {CUDNN_POINTWISE_IDENTITY, Operation::Identity},
    {CUDNN_POINTWISE_SQRT, Operation::Sqrt},
    {CUDNN_POINTWISE_RELU_FWD, Operation::Relu},
    {CUDNN_POINTWISE_TANH_FWD, Operation::Tanh},
    {CUDNN_POINTWISE_SIGMOID_FWD, Operation::Sigmoid},
    {CUDNN_POINTWISE_ELU_FWD, Operation::Elu},
    {CUDNN_POINTWISE_SWISH_FWD, Operation::Swish},
    {CUDNN_POINTWISE_GELU_FWD, Operation::Gelu},
    {CUDNN_POINTWISE_GELU_APPROX_TANH_FWD, Operation::GeluTanh},
}};

const ConvolutionKind* kind_of(const Descriptor& operation) {
  const auto* found = std::ranges::find(kConvolutionKinds, operation.kind, &ConvolutionKind::kind);
  return found == kConvolutionKinds.end() ? nullptr : found;
}

/// Throws Error(NotSupported) for a tensor that is more than sizes and strides.
GraphTensor plain_tensor(const Descriptor& operation, Name name) {
  const Descriptor& d = operation.child(name, CUDNN_BACKEND_TENSOR_DESCRIPTOR);
  const GraphTensor tensor = GraphTensor::of(d);
  const bool plain =
      d.value_or<int64_t>(1, CUDNN_ATTR_TENSOR_VECTOR_COUNT, CUDNN_TYPE_INT64) == 1 &&
      !d.value_or(false, CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN) &&
      d.value_or(0, CUDNN_ATTR_TENSOR_REORDERING_MODE, CUDNN_TYPE_TENSOR_REORDERING_MODE) == 0 &&
      !d.has(CUDNN_ATTR_TENSOR_RAGGED_OFFSET_DESC) && !d.has(CUDNN_ATTR_TENSOR_CONSTANT_VALUE);
  require_supported(plain, "tensor {} is vectorised, reordered, ragged or passed by value",
                    tensor.id);
  to_type(tensor.layout.type, "a tensor");
  return tensor;
}

void begin_with_convolution(Program& program, const Descriptor& operation) {
  const ConvolutionKind& kind = *kind_of(operation);
  std::array<Tensor, 3> shapes;
  for (size_t i = 0; i < shapes.size(); ++i) {
    const GraphTensor tensor = plain_tensor(operation, kind.tensors[i]);
    shapes[i] = tensor.layout.tensor("a tensor");
    (i == kind.result ? program.output : program.inputs.emplace_back()) = tensor;
  }
  ConvolutionSettings settings =
      convolution_settings(operation.child(kind.settings, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR));
  const int64_t groups = shapes[0].size[1] / std::max<int64_t>(shapes[1].size[1], 1);
  settings.groups = static_cast<int>(std::clamp<int64_t>(groups, 1, INT_MAX));
  program.convolution = settings.convolution(kind.pass, shapes[0], shapes[1], shapes[2]);
  const double beta = operation.double_or(0, kind.beta);
  require_supported(beta == 0 || !program.output.is_virtual,
                    "beta is not 0, but the result is virtual");
  program.chain.push_back({{Operation::Add, operation.double_or(1, kind.alpha), {}, beta},
                           beta == 0 ? std::nullopt : std::optional(program.output)});
}

dnn::PostOp step_of(const Descriptor& operation) {
  const Descriptor& d = operation.child(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR,
                                        CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
  const auto mode =
      d.value<cudnnPointwiseMode_t>(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE);
  const auto* found =
      std::ranges::find_if(kPointwise, [&](auto each) { return each.first == mode; });
  require_supported(found != kPointwise.end(), "pointwise mode {} is not supported",
                    static_cast<int>(mode));
  dnn::PostOp step{found->second,
                   operation.double_or(1, CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1),
                   {},
                   operation.double_or(1, CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2)};
  step.coefficient = mode == CUDNN_POINTWISE_ELU_FWD
                         ? d.double_or(1, CUDNN_ATTR_POINTWISE_ELU_ALPHA)
                     : mode == CUDNN_POINTWISE_SWISH_FWD
                         ? d.double_or(1, CUDNN_ATTR_POINTWISE_SWISH_BETA)
                         : d.double_or(0, CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP_SLOPE);
  step.floor = d.double_or(0, CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP);
  step.ceiling = d.double_or(step.ceiling, CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP);
  step.keeps_nan = d.value_or(CUDNN_PROPAGATE_NAN, CUDNN_ATTR_POINTWISE_NAN_PROPAGATION,
                              CUDNN_TYPE_NAN_PROPOGATION) == CUDNN_PROPAGATE_NAN;
  return step;
}

/// Appends a pointwise operation, if it takes the program's output so far.
bool extend(Program& program, const Descriptor& operation) {
  Program::PointwiseOp op{step_of(operation), {}};
  GraphTensor value = plain_tensor(operation, CUDNN_ATTR_OPERATION_POINTWISE_XDESC);
  if (op.step.operation >= Operation::Add) {
    op.operand = plain_tensor(operation, CUDNN_ATTR_OPERATION_POINTWISE_BDESC);
    const bool commutes =
        op.step.operation != Operation::Subtract && op.step.operation != Operation::Divide;
    if (commutes && op.operand->id == program.output.id) {
      std::swap(value, *op.operand);
      std::swap(op.step.scale, op.step.operand_scale);
    }
  }
  if (value.id != program.output.id) return false;
  const GraphTensor output = plain_tensor(operation, CUDNN_ATTR_OPERATION_POINTWISE_YDESC);
  require_supported(output.layout.shape.has_shape_of(program.output.layout.shape),
                    "a pointwise operation changes the shape");
  if (op.operand) require_broadcast("an operand", op.operand->layout.shape, output.layout.shape);
  program.chain.push_back(op);
  program.output = output;
  return true;
}

/// Starts the program with one of the operations, and removes that.
void begin(Program& program, std::vector<const Descriptor*>& operations) {
  const auto is_convolution = [](const Descriptor* each) { return kind_of(*each) != nullptr; };
  require_supported(std::ranges::count_if(operations, is_convolution) <= 1,
                    "it has several convolutions");
  auto first = std::ranges::find_if(operations, is_convolution);
  if (first != operations.end()) {
    begin_with_convolution(program, **first);
  } else {
    const auto is_virtual = [](const Descriptor* each, Name name) {
      return each->has(name) && plain_tensor(*each, name).is_virtual;
    };
    first = std::ranges::find_if(operations, [&](const Descriptor* each) {
      return !is_virtual(each, CUDNN_ATTR_OPERATION_POINTWISE_XDESC) &&
             !is_virtual(each, CUDNN_ATTR_OPERATION_POINTWISE_BDESC);
    });
    require_supported(first != operations.end(), "every operation has a virtual input");
    program.output = plain_tensor(**first, CUDNN_ATTR_OPERATION_POINTWISE_XDESC);
    program.inputs = {program.output};
    extend(program, **first);
  }
  operations.erase(first);
}

}  // namespace

GraphTensor GraphTensor::of(const Descriptor& d) {
  const auto alignment = d.value<int64_t>(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64);
  require(alignment > 0, "the alignment is {}, but must be positive", alignment);
  return {d.value<int64_t>(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64),
          Layout::of(d.value<cudnnDataType_t>(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE),
                     d.list<int64_t>(CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64),
                     d.list<int64_t>(CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64)),
          alignment, d.value_or(false, CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN)};
}

ConvolutionSettings convolution_settings(const Descriptor& d) {
  const auto sizes = [&](Name name) { return d.list<int64_t>(name, CUDNN_TYPE_INT64); };
  ConvolutionSettings settings;
  settings.set(
      sizes(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS), sizes(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS),
      sizes(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES), sizes(CUDNN_ATTR_CONVOLUTION_DILATIONS),
      d.value<cudnnConvolutionMode_t>(CUDNN_ATTR_CONVOLUTION_CONV_MODE,
                                      CUDNN_TYPE_CONVOLUTION_MODE),
      d.value<cudnnDataType_t>(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE));
  require(d.value<int64_t>(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64) ==
              settings.dimensions,
          "the number of spatial dimensions is not that of the strides, {}", settings.dimensions);
  return settings;
}

void check_operation(const Descriptor& operation) {
  Program alone{};
  try {
    if (kind_of(operation) != nullptr) begin_with_convolution(alone, operation);
    if (operation.kind == CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR) step_of(operation);
  } catch (const Error& error) {
    // A valid but unsupported operation is reported when its graph is finalized: that gets no
    // engine.
    if (error.status() != Status::NotSupported) throw;
  }
}

Program Program::of(const Descriptor& graph) {
  for (const Name name : {CUDNN_ATTR_OPERATIONGRAPH_IS_DYNAMIC_SHAPE_ENABLED,
                          CUDNN_ATTR_OPERATIONGRAPH_IS_OVERRIDE_SHAPE_ENABLED}) {
    require_supported(!graph.value_or(false, name, CUDNN_TYPE_BOOLEAN), "its shapes are dynamic");
  }
  std::vector<const Descriptor*> operations;
  for (const auto& each :
       graph.attribute(CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR).children) {
    require_supported(
        each->kind == CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR || kind_of(*each) != nullptr,
        "it has an operation of type {}, which is neither a convolution nor pointwise",
        static_cast<int>(each->kind));
    operations.push_back(each.get());
  }
  require(!operations.empty(), "the graph has no operations");
  require_supported(operations.size() <= 256, "it has more than 256 operations");

  Program program{};
  begin(program, operations);
  while (!operations.empty()) {
    require_supported(program.output.is_virtual, "it has more than one output");
    const auto next = std::ranges::find_if(
        operations, [&](const Descriptor* each) { return extend(program, *each); });
    require_supported(next != operations.end(), "its operations do not form one chain");
    operations.erase(next);
  }
  const auto is_virtual = [](const PointwiseOp& op) {
    return op.operand && op.operand->is_virtual;
  };
  require_supported(!program.output.is_virtual && std::ranges::none_of(program.chain, is_virtual) &&
                        std::ranges::none_of(program.inputs, &GraphTensor::is_virtual),
                    "its operations do not form one chain");
  return program;
}

cudnnStatus_t Program::run(const Call& call, const std::map<int64_t, void*>& pointers) const {
  const auto bind = [&](const GraphTensor& tensor, Use use) {
    const std::string name = "tensor " + std::to_string(tensor.id);
    const auto found = pointers.find(tensor.id);
    require(found != pointers.end(), "the variant pack has no pointer for {}", name);
    require(reinterpret_cast<uintptr_t>(found->second) % tensor.alignment == 0,
            "{} is not aligned to {} bytes, as its descriptor says", name, tensor.alignment);
    return call.bind(name, tensor.layout.tensor(name), found->second, use);
  };
  dnn::Target target{bind(output, Use::Write)};
  for (PointwiseOp op : chain) {
    if (op.operand && op.step.operand_scale != 0) op.step.operand = bind(*op.operand, Use::Read);
    target.then(op.step);
  }
  const Tensor first = bind(inputs[0], Use::Read);
  if (!convolution) return call.submit("cudnnBackendExecute", [=] { dnn::apply(first, target); });
  dnn::Convolution c = *convolution;
  (c.pass == Pass::BackwardData ? c.w : c.x) = first;
  (c.pass == Pass::Forward ? c.w : c.y) = bind(inputs[1], Use::Read);
  return submit(call, "cudnnBackendExecute", c, std::move(target));
}

}  // namespace softwarp::api::cudnn
