#include "cpu_call.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/core/PhiloxRNGEngine.h>
#include <ATen/cuda/CUDAGeneratorImpl.h>
#include <c10/core/impl/LocalDispatchKeySet.h>

#include <algorithm>
#include <mutex>
#include <string_view>
#include <utility>

namespace softwarp::bridge {
namespace {

/// A CPU generator whose whole state comes from the draw. A seed alone would not do: the CPU's
/// engine keeps 32 bits of it, so two of some 80,000 calls would repeat each other.
at::Generator cpu_generator(const at::PhiloxCudaState& state) {
  const uint64_t seed = state.captured_ ? *state.seed_.ptr : state.seed_.val;
  const uint64_t offset =
      state.captured_ ? *state.offset_.ptr + state.offset_intragraph_ : state.offset_.val;
  at::mt19937 engine;
  at::mt19937_data_pod data = engine.data();
  std::generate(data.state_.begin(), data.state_.end(), at::Philox4_32(seed, offset));
  engine.set_data(data);
  at::Generator generator = at::detail::createCPUGenerator();
  generator.get<at::CPUGeneratorImpl>()->set_engine(engine);
  return generator;
}

void redispatch(const Operator& op, Values& values) {
  op.handle.redispatchBoxed(c10::DispatchKeySet(op.cpu_key), &values);
}

at::ScalarType wider(at::ScalarType type) {
  if (type == at::kHalf || type == at::kBFloat16) return at::kFloat;
  return type == at::kComplexHalf ? at::kComplexFloat : type;
}

std::optional<at::ScalarType> find_narrow_type(const Values& values) {
  std::optional<at::ScalarType> found;
  for (const c10::IValue& value : values) {
    for_each_tensor(value, [&](const at::Tensor& tensor) {
      if (wider(tensor.scalar_type()) != tensor.scalar_type()) found = tensor.scalar_type();
    });
  }
  return found;
}

/// Softmax and its gradient can mix fp16 with fp32 on a card only.
bool mixes_precisions(const Operator& op, const Values& values) {
  for (size_t i = 0; i < values.size(); ++i) {
    const std::string& name = op.schema().arguments()[i].name();
    if (name == "half_to_float") return values[i].toBool();
    if (name == "input_dtype")
      return values[i].toScalarType() != values[0].toTensor().scalar_type();
  }
  return false;
}

bool lacks_narrow_kernel(const c10::Error& error) {
  const auto says = [&](std::string_view words) {
    return error.msg().find(words) != std::string::npos;
  };
  return (says("Half") || says("BFloat16")) && (says("not implemented") || says("Unsupported"));
}

bool names_a_type(const c10::Argument& argument) {
  c10::TypePtr type = argument.real_type();
  if (const auto optional = type->cast<c10::OptionalType>()) type = optional->getElementType();
  return type->kind() == c10::TypeKind::ScalarTypeType;
}

void call_widened(const Operator& op, at::ScalarType narrow, Values& values) {
  struct Widened {
    at::Tensor original;
    at::Tensor wide;
    bool written;
  };
  std::vector<Widened> widened;
  for (size_t i = 0; i < values.size(); ++i) {
    const c10::Argument& argument = op.schema().arguments()[i];
    if (argument.name() == "half_to_float") values[i] = false;
    if (values[i].isInt() && names_a_type(argument)) values[i] = wider(values[i].toScalarType());
    values[i] = map_tensors(values[i], [&](const at::Tensor& tensor) {
      widened.push_back({tensor, tensor.to(wider(tensor.scalar_type())), op.writes(i)});
      return widened.back().wide;
    });
  }
  redispatch(op, values);
  for (const auto& [original, wide, written] : widened) {
    if (written && !original.is_same(wide)) original.resize_(wide.sizes()).copy_(wide);
  }
  const at::ScalarType real = c10::toRealValueType(narrow);
  for (c10::IValue& result : values) {
    result = map_tensors(result, [&](const at::Tensor& tensor) {
      for (const Widened& argument : widened) {
        if (argument.written && argument.wide.is_same(tensor)) return argument.original;
      }
      if (tensor.scalar_type() == at::kFloat) return tensor.to(real);
      const bool complex_half = tensor.scalar_type() == at::kComplexFloat && real == at::kHalf;
      return complex_half ? tensor.to(at::kComplexHalf) : tensor;
    });
  }
}

void call_in_some_precision(const Operator& op, Values& values) {
  const auto narrow = op.widens ? find_narrow_type(values) : std::nullopt;
  if (!narrow) return redispatch(op, values);
  if (!mixes_precisions(op, values)) {
    Values arguments = values;
    try {
      return redispatch(op, values);
    } catch (const c10::Error& error) {
      if (!lacks_narrow_kernel(error)) throw;
      values = std::move(arguments);
    }
  }
  call_widened(op, *narrow, values);
}

bool is_plain_tensor(const c10::IValue& value) {
  return value.isTensor() && value.toTensor().defined() && is_plain(value.toTensor());
}

/// Whether a kernel would expect this layout of its result: contiguous, or that of its first input.
bool is_expected(const at::Tensor& out, const c10::IValue& first) {
  if (out.is_contiguous()) return true;
  if (!is_plain_tensor(first) || !out.is_non_overlapping_and_dense()) return false;
  const at::Tensor& input = first.toTensor();
  return out.strides() == input.strides() || out.is_contiguous(input.suggest_memory_format());
}

/// Some CPU kernels (gelu, avg_pool3d) ignore the strides of `out`, which a card's respect.
void call_with_packed_outputs(const Operator& op, Values& values) {
  std::vector<std::pair<at::Tensor, at::Tensor>> staged;
  for (size_t i = 0; i < values.size(); ++i) {
    if (!op.schema().arguments()[i].is_out() || !is_plain_tensor(values[i])) continue;
    if (is_expected(values[i].toTensor(), values[0])) continue;
    staged.emplace_back(values[i].toTensor(), values[i].toTensor().contiguous());
    values[i] = staged.back().second;
  }
  call_in_some_precision(op, values);
  for (const auto& [out, packed] : staged) {
    if (out.sizes() != packed.sizes()) out.resize_(packed.sizes());
    out.copy_(packed);
    for (c10::IValue& result : values) {
      if (result.isTensor() && result.toTensor().is_same(packed)) result = out;
    }
  }
}

}  // namespace

std::optional<Draw> take_draw(const Operator& op, Arguments arguments, c10::Device device) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (op.schema().arguments()[i].name() != "generator") continue;
    auto* const generator = at::get_generator_or_default<at::CUDAGeneratorImpl>(
        arguments[i].toOptional<at::Generator>(),
        at::cuda::detail::getDefaultCUDAGenerator(device.index()));
    const std::scoped_lock lock(generator->mutex_);
    // Each offset names a whole Philox subsequence, so the smallest step is enough.
    return Draw{i, generator->philox_cuda_state(4)};
  }
  return std::nullopt;
}

void call_cpu_kernel(const Operator& op, const std::optional<Draw>& draw, Values& values) {
  const c10::impl::ExcludeDispatchKeyGuard below(
      c10::autograd_dispatch_keyset_with_ADInplaceOrView | c10::autocast_dispatch_keyset);
  if (draw) values[draw->argument] = cpu_generator(draw->state);
  try {
    call_with_packed_outputs(op, values);
  } catch (c10::NotImplementedError& error) {
    error.add_context(c10::str("softwarp: ", op.name(), " runs on PyTorch's CPU kernel"));
    throw;
  }
}

}  // namespace softwarp::bridge
