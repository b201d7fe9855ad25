// Most CUDA kernels accumulate 16-bit floats in fp32, and some of the CPU's do not. But a card's
// atomic sums and its scans along outer axes round at every step, where the CPU's do not.

#include "adaptations/accumulation.h"

#include <ATen/Context.h>
#include <ATen/TensorIterator.h>
#include <ATen/WrapDimUtils.h>
#include <ATen/ops/add.h>
#include <ATen/ops/logaddexp.h>
#include <ATen/ops/mul.h>
#include <ATen/ops/scalar_tensor.h>

#include <map>

#include "adaptations/casts.h"
#include "fallback/widening.h"

namespace softwarp::bridge {
namespace {

using at::Tensor;

/// Widens 16-bit floats if all floating-point tensors have one dtype. Mixed dtypes are left to the
/// kernel, which promotes or rejects them.
void in_fp32(const Operator& op, Values& values) {
  std::optional<at::ScalarType> type;
  bool alike = true;
  for (const c10::IValue& value : values) {
    for_each_tensor(value, [&](const Tensor& tensor) {
      if (!tensor.is_floating_point()) return;
      alike = alike && type.value_or(tensor.scalar_type()) == tensor.scalar_type();
      type = tensor.scalar_type();
    });
  }
  (alike ? call_widened : call_or_widen)(op, values);
}

void sum(const Operator& op, Values& values) {
  cast_input(op, values);
  call_or_widen(op, values);
}

void prod(const Operator& op, Values& values) {
  cast_input(op, values);
  (Call(op, values)["dtype"].isNone() ? in_fp32 : call_or_widen)(op, values);
}

/// CUDA reduces the segments of a 1D tensor with a tree, and those of other tensors sequentially in
/// the tensor's own dtype.
void segment_reduce(const Operator& op, Values& values) {
  (values[0].toTensor().dim() == 1 ? in_fp32 : call_or_widen)(op, values);
}

/// How many adjacent elements one index of `index_put_` stands for.
int64_t slice_size(const Tensor& target, c10::ArrayRef<c10::IValue> indices) {
  int64_t axis = 0;
  int64_t before = 1;
  int64_t after = 1;
  bool seen = false;
  bool gap_open = false;  // An unindexed axis has followed an indexed one.
  bool apart = false;
  for (const c10::IValue& each : indices) {
    if (axis >= target.dim()) break;
    if (each.isTensor() && each.toTensor().defined()) {
      const at::ScalarType type = each.toTensor().scalar_type();
      axis += type == at::kBool || type == at::kByte ? each.toTensor().dim() : 1;
      apart = gap_open;
      seen = true;
    } else {
      (seen ? after : before) *= target.size(axis++);
      gap_open = seen;
    }
  }
  for (; axis < target.dim(); ++axis) after *= target.size(axis);
  return apart ? before * after : after;  // PyTorch moves non-adjacent indexed axes to the front.
}

/// A card sums in fp32 only if one warp holds a whole slice.
void index_put(const Operator& op, Values& values) {
  constexpr int64_t kWarp = 32;
  const Call call(op, values);
  const bool wide =
      call["accumulate"].toBool() && slice_size(call.first(), call["indices"].toListRef()) <= kWarp;
  (wide ? in_fp32 : call_or_widen)(op, values);
}

template <class T>
void add_sequentially(const Tensor& out, int64_t axis, const Tensor& index, const Tensor& terms) {
  at::DimVector strides(out.strides());
  const int64_t step = std::exchange(strides[axis], 0);
  at::TensorIterator operands = at::TensorIteratorConfig()
                                    .set_check_mem_overlap(false)
                                    .check_all_same_dtype(false)
                                    .resize_outputs(false)
                                    .add_owned_output(out.as_strided(index.sizes(), strides))
                                    .add_const_input(index)
                                    .add_const_input(terms)
                                    .build();
  const auto loop = [step](char** data, const int64_t* steps, int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      const int64_t position = *reinterpret_cast<const int64_t*>(data[1] + i * steps[1]);
      reinterpret_cast<T*>(data[0] + i * steps[0])[position * step] +=
          *reinterpret_cast<const T*>(data[2] + i * steps[2]);
    }
  };
  operands.serial_for_each(loop, {0, operands.numel()});
}

/// index_add and the scatters that add. A card does them with atomics in the tensor's own type,
/// unless it must be deterministic.
void atomic_sum(const Operator& op, Values& values) {
  const bool by_slices = op.base_name() == "aten::index_add";
  const std::optional<int> reduce = op.schema().argumentIndexWithName("reduce");
  const bool adds = reduce ? values[*reduce] == "add" || values[*reduce] == "sum"
                           : op.base_name() != "aten::scatter";
  const at::ScalarType type = values[0].toTensor().scalar_type();
  if (!adds || !is_half_or_bfloat(type) || !is_plain_tensor(values[3]) ||
      at::globalContext().deterministicAlgorithms()) {
    return call_or_widen(op, values);
  }
  int64_t axis = values[1].toInt();
  Tensor index = values[2].toTensor();
  Tensor terms = values[3].toTensor();
  if (by_slices) {
    const at::Scalar alpha = std::exchange(values[op.index("alpha")], 1).toScalar();
    if (!alpha.equal(1)) terms = terms.mul(at::scalar_tensor(alpha, type));
  }
  // Running the CPU kernel with zeros to add checks the arguments and allocates the result.
  values[3] = terms.new_zeros({}).expand(terms.sizes());
  call_or_widen(op, values);
  if (index.numel() == 0) return;
  const auto with_axis = [](const Tensor& each) { return each.dim() > 0 ? each : each.view(1); };
  const Tensor out = with_axis(values[0].toTensor());
  axis = at::maybe_wrap_dim(axis, out.dim());
  index = with_axis(index).to(at::kLong);
  terms = with_axis(terms);
  if (by_slices) {
    at::DimVector sizes(out.dim(), 1);
    sizes[axis] = index.numel();
    index = index.view(sizes).expand(terms.sizes());
  }
  terms = terms.as_strided(index.sizes(), terms.strides());
  (type == at::kHalf ? add_sequentially<at::Half> : add_sequentially<at::BFloat16>)(out, axis,
                                                                                    index, terms);
}

/// Along any axis but the last, each CUDA thread keeps its running total in the tensor's own dtype.
void scan(const Operator& op, Values& values) {
  const bool typed = op.schema().argumentIndexWithName("dtype").has_value();
  if (typed) cast_input(op, values);
  Tensor input = values[0].toTensor();
  const int64_t axis = at::maybe_wrap_dim(values[1].toInt(), input.dim());
  const bool outer_axis = axis + 1 < input.dim() && input.numel() > input.size(axis);
  if (outer_axis && is_half_or_bfloat(input.scalar_type())) input = input.clone();
  call_or_widen(op, values);
  const Tensor& out = values[0].toTensor();
  if (!outer_axis || !is_half_or_bfloat(out.scalar_type())) return;
  input = input.to(out.scalar_type());
  for (int64_t i = 1; i < out.size(axis); ++i) {
    Tensor next = out.select(axis, i);
    const Tensor carried = out.select(axis, i - 1);
    if (op.base_name() == "aten::cumsum") {
      at::add_out(next, carried, input.select(axis, i));
    } else if (op.base_name() == "aten::cumprod") {
      at::mul_out(next, carried, input.select(axis, i));
    } else {
      at::logaddexp_out(next, carried, input.select(axis, i));
    }
  }
}

}  // namespace

Adaptation find_accumulation(std::string_view base_name) {
  static const std::map<std::string_view, Adaptation> adaptations = {
      {"aten::sum", sum},
      {"aten::prod", prod},
      {"aten::_index_put_impl", index_put},
      {"aten::segment_reduce", segment_reduce},
      {"aten::index_add", atomic_sum},
      {"aten::scatter", atomic_sum},
      {"aten::scatter_add", atomic_sum},
      {"aten::scatter_reduce", atomic_sum},
      {"aten::cumsum", scan},
      {"aten::cumprod", scan},
      {"aten::_logcumsumexp", scan},

      {"aten::nll_loss_forward", in_fp32},
      {"aten::nll_loss2d_forward", in_fp32},
      {"aten::avg_pool2d_backward", in_fp32},
      {"aten::avg_pool3d_backward", in_fp32},
      {"aten::_adaptive_avg_pool3d", in_fp32},
      {"aten::adaptive_avg_pool3d", in_fp32},
      {"aten::grid_sampler_2d", in_fp32},
      {"aten::grid_sampler_3d", in_fp32},
      {"aten::fractional_max_pool2d", in_fp32},
      {"aten::fractional_max_pool3d", in_fp32},
      {"aten::col2im", in_fp32},
      {"aten::arange", in_fp32},
      {"aten::index_reduce", in_fp32},
      {"aten::_embedding_bag_backward", in_fp32},
      {"aten::_embedding_bag_dense_backward", in_fp32},
      {"aten::_fused_sgd", in_fp32},
  };
  const auto found = adaptations.find(base_name);
  return found == adaptations.end() ? nullptr : found->second;
}

}  // namespace softwarp::bridge
