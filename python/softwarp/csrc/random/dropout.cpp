// Dropout, as ATen/native/cuda/Dropout.cu draws it, and its relative, the randomised leaky ReLU.

#include <ATen/ExpandUtils.h>
#include <ATen/native/Resize.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/leaky_relu.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "common/vectorized.h"
#include "random/distributions.h"
#include "random/elements.h"
#include "random/operators.h"

namespace softwarp::bridge::rng {
namespace {

constexpr int kRun = 4 * kBatch;

/// From PyTorch 2.16 on, the vectorised kernel uses all words that it draws, and reserves them all.
constexpr bool kUsesAllWords = SOFTWARP_TORCH_RELEASE >= 216;

/// The vector size of PyTorch's dropout kernel: up to 16 bytes, aligned, and dividing numel().
int vector_width(const Tensor& input) {
  if (!input.is_non_overlapping_and_dense()) return 1;
  const int64_t size = input.element_size();
  const auto address = reinterpret_cast<uintptr_t>(input.const_data_ptr());
  int width = 16 / size;
  while (width > 1 && (address % (width * size) != 0 || input.numel() % width != 0)) width /= 2;
  return width;
}

/// In each round a thread draws for `width` adjacent elements. It calls curand4 once for two or
/// four elements, and twice for eight.
void draw_vectors(const Tensor& mask, int width, int64_t threads, Philox philox, float keep) {
  const int64_t vectors = mask.numel() / width;
  const int calls = divide_up(width, 4);
  auto* const data = static_cast<uint8_t*>(mask.data_ptr());
  in_parallel(divide_up(vectors, kBatch), kBatchesPerTask, [&](int64_t batch) {
    const int64_t first = batch * kBatch;
    const int count = std::min<int64_t>(vectors - first, kBatch);
    alignas(64) Words words;
    alignas(64) std::array<uint32_t, kBatch> kept;
    const int64_t round = first / threads;
    // Two rounds of two elements share a call.
    const int64_t sharing = kUsesAllWords && width == 2 ? 2 : 1;
    for (int call = 0; call < calls; ++call) {
      generate(words, count, philox.seed, philox.counter(round / sharing * calls + call),
               first % threads, Increment::Subsequence);
      vectorized(count, [keep, in = words.data(), bytes = kept.data()](int i) {
        const auto byte = [=](int part) -> uint32_t {
          return to_uniform(in[i + part * kBatch]) < keep ? 1U << 8 * part : 0;
        };
        bytes[i] = byte(0) | byte(1) | byte(2) | byte(3);
      });
      uint8_t* const out = data + first * width + 4 * call;
      if (width == 2) {
        for (int i = 0; i < count; ++i) {
          const uint16_t pair = kept[i] >> round % sharing * 16;
          std::memcpy(out + 2 * i, &pair, 2);
        }
      } else if (width == 4) {
        std::memcpy(out, kept.data(), 4 * count);
      } else {
        for (int i = 0; i < count; ++i) std::memcpy(out + 8 * i, &kept[i], 4);
      }
    }
  });
}

template <class Real>
void scale_run(Real* out, const Real* input, const uint8_t* mask, int count, Real scale) {
  vectorized(count, [=](int i) { out[i] = input[i] * static_cast<Real>(mask[i]) * scale; });
}

/// The tensor with the shape and strides of `source`.
Tensor laid_out_like(const Tensor& tensor, const Tensor& source) {
  if (tensor.sizes() == source.sizes() && tensor.strides() == source.strides()) return tensor;
  return at::empty_like(source, tensor.options()).copy_(tensor);
}

/// Sets `out`, which is dense, to input * mask * scale, with one rounding for 16-bit floats.
void apply_mask(const Tensor& out, const Tensor& input, const Tensor& mask, double scale) {
  const Tensor dense_input = laid_out_like(input, out);
  const Tensor dense_mask = laid_out_like(mask, out);
  const at::ScalarType type = out.scalar_type();
  const int64_t total = out.numel();
  const int64_t size = out.element_size();
  auto* const all_out = static_cast<std::byte*>(out.data_ptr());
  const auto* const all_input = static_cast<const std::byte*>(dense_input.const_data_ptr());
  const auto* const all_mask = static_cast<const uint8_t*>(dense_mask.const_data_ptr());
  in_parallel(divide_up(total, kRun), 2 * kBatchesPerTask, [&](int64_t run) {
    const int count = std::min<int64_t>(total - run * kRun, kRun);
    void* const to = all_out + run * kRun * size;
    const void* const from = all_input + run * kRun * size;
    const uint8_t* const kept = all_mask + run * kRun;
    if (type == at::kDouble) {
      scale_run(static_cast<double*>(to), static_cast<const double*>(from), kept, count, scale);
    } else if (type == at::kFloat) {
      scale_run<float>(static_cast<float*>(to), static_cast<const float*>(from), kept, count,
                       scale);
    } else {
      alignas(64) std::array<float, kRun> wide;
      load(from, count, type, wide.data());
      scale_run<float>(wide.data(), wide.data(), kept, count, scale);
      store(wide.data(), count, type, to);
    }
  });
}

Values drop(const Call& call, double keep, at::ScalarType mask_type,
            const OptionalGenerator& generator) {
  const Tensor& input = call.first();
  const Tensor mask = at::empty_like(input, input.options().dtype(mask_type));
  if (input.numel() == 0) return {input.clone(), mask};
  const Tensor output = at::empty_like(input);
  require_type(is_real(input.scalar_type()), "fused_dropout", input.scalar_type());
  const int width = vector_width(input);
  const Grid grid(input, 4);
  const Reservation reservation(generator, kUsesAllWords && width == 8
                                               ? 8 * divide_up(input.numel(), 8 * grid.threads)
                                               : grid.words());
  // The samples are floats even where the probability is a double.
  auto bound = static_cast<float>(keep);
  if (input.scalar_type() != at::kDouble) keep = bound;
  if (bound < keep) bound = std::nextafter(bound, 2.F);
  launch(call.op().full_name.c_str(), {output, mask}, {input}, [=](Tensors tensors) {
    if (width == 1) {
      draw(tensors[1], grid, reservation.philox(), mask_sampler(bound));
    } else {
      draw_vectors(tensors[1], width, grid.threads, reservation.philox(), bound);
    }
    apply_mask(tensors[0], tensors[2], tensors[1], 1 / keep);
  });
  return {output, mask};
}

}  // namespace

Values native_dropout(const Call& call) {
  const Tensor& input = call.first();
  const auto mask_of = [&](bool kept) {
    return at::empty_like(input, input.options().dtype(at::kBool)).fill_(kept);
  };
  const double p = call["p"].toDouble();
  if (call["train"].toOptional<bool>() == false) return {input.clone(), mask_of(true)};
  if (p == 1) return {at::empty_like(input).zero_(), mask_of(false)};
  return drop(call, 1 - p, at::kBool, std::nullopt);
}

Values fused_dropout(const Call& call) {
  return drop(call, call["p"].toDouble(), at::kByte, call["generator"].toOptional<at::Generator>());
}

Values masked_scale(const Call& call) {
  const Tensor& input = call.first();
  const Tensor mask = call.tensor("mask");
  if (call.op().base_name() == "aten::_masked_scale") {
    TORCH_CHECK(mask.scalar_type() == at::kByte, "mask should be torch.uint8 dtype");
  } else {
    TORCH_CHECK(mask.scalar_type() == at::kBool, "Mask should be Bool Scalar Type",
                mask.scalar_type());
  }
  require_type(is_real(input.scalar_type()), "masked_scale", input.scalar_type());
  const Tensor output = at::empty_like(input, input.suggest_memory_format());
  if (mask.sizes() != input.sizes()) output.resize_(at::infer_size(input.sizes(), mask.sizes()));
  launch(call.op().full_name.c_str(), {output}, {input, mask},
         [scale = call["scale"].toDouble()](Tensors tensors) {
           apply_mask(tensors[0], tensors[1], tensors[2], scale);
         });
  return {output};
}

Values rrelu(const Call& call) {
  const Tensor& input = call.first();
  const Tensor noise = call.tensor("noise");
  Tensor output = input;
  if (call.op().schema().argumentIndexWithName("out")) {
    output = call.tensor("out");
    at::native::resize_output(output, input.sizes());
  } else if (!call.op().writes(0)) {
    output = input.new_empty(input.sizes());
  }
  if (input.numel() == 0) return {output};
  const double lower = call["lower"].toScalar().toDouble();
  const double upper = call["upper"].toScalar().toDouble();
  if (!call["training"].toBool()) return {at::leaky_relu_out(output, input, (lower + upper) / 2)};
  const at::ScalarType type = input.scalar_type();
  require_type(is_real(type), "rrelu_with_noise_out_cuda", type);
  TORCH_CHECK(noise.sizes() == input.sizes(), "noise tensor shape must match self tensor shape. ",
              "Got self.shape = ", input.sizes(), " noise.shape = ", noise.sizes());
  for (const at::ScalarType other : {noise.scalar_type(), output.scalar_type()}) {
    TORCH_CHECK(other == type, "expected scalar type ", type, " but found ", other);
  }
  const Grid grid(input, unroll_for(type));
  const Reservation reservation(call["generator"].toOptional<at::Generator>(), grid.words());
  launch(call.op().full_name.c_str(), {output, noise}, {input}, [=](Tensors tensors) {
    const Tensor& slopes = tensors[1];
    draw(slopes, grid, reservation.philox(), unit_sampler(type));
    slopes.copy_(slopes.to(at::kDouble).mul_(upper - lower).add_(lower));
    slopes.masked_fill_(tensors[2].le(0).logical_not_(), 1);
    tensors[0].copy_(tensors[2].mul(slopes));
  });
  return {output};
}

}  // namespace softwarp::bridge::rng
