// Tensors are (batch, head, position, feature). The CPU's flash attention kernel runs the calls
// that it supports. The others materialise the attention weights, a few heads at a time.

#include "adaptations/attention.h"

#include <ATen/ops/_scaled_dot_product_flash_attention_for_cpu.h>
#include <ATen/ops/_scaled_dot_product_flash_attention_for_cpu_backward.h>

#include <algorithm>
#include <functional>
#include <limits>
#include <optional>
#include <utility>

#include "random/attention_dropout.h"

namespace softwarp::bridge {
namespace {

using at::Tensor;

constexpr double kMasked = -std::numeric_limits<double>::infinity();
constexpr int64_t kWeightsAtOnce = int64_t{1} << 19;
constexpr bool kFusedKernelHasGqa = SOFTWARP_TORCH_RELEASE >= 209;

/// The tensors of a call, or views of a part of them. Absent ones are undefined.
struct Heads {
  Tensor query, output, logsumexp, bias, grad_output, grad_query, grad_bias;
  Tensor key, value, grad_key, grad_value;
  int64_t first = 0;  ///< The first query head's index among the heads of all sequences.

  using Slicer = std::function<Tensor(const Tensor&)>;

  [[nodiscard]] Heads slice(const Slicer& slice_query, const Slicer& slice_key) const {
    Heads part = *this;
    for (Tensor* each : {&part.query, &part.output, &part.logsumexp, &part.bias, &part.grad_output,
                         &part.grad_query, &part.grad_bias}) {
      if (each->defined()) *each = slice_query(*each);
    }
    for (Tensor* each : {&part.key, &part.value, &part.grad_key, &part.grad_value}) {
      if (each->defined()) *each = slice_key(*each);
    }
    return part;
  }

  static Slicer range(int64_t dimension, int64_t start, int64_t length) {
    return [=](const Tensor& tensor) { return tensor.narrow(dimension, start, length); };
  }

  /// How many query heads share a key head.
  [[nodiscard]] int64_t group() const { return query.size(1) / key.size(1); }

  [[nodiscard]] Tensor repeat_kv(const Tensor& shared) const {
    return group() == 1 ? shared : shared.repeat_interleave(group(), 1);
  }

  /// Stores the gradient of keys or values, which may be one for each query head.
  static void store_kv_gradient(const Tensor& into, const Tensor& gradient) {
    const bool summed = gradient.size(1) == into.size(1);
    into.copy_(summed ? gradient : gradient.unflatten(1, {into.size(1), -1}).sum(2));
  }
};

class Attention {
 public:
  Attention(const Call& call, bool backward)
      : call_(call),
        backward_(backward),
        scale_(call["scale"].toDouble()),
        keep_(1 - call["dropout"].toDouble()),
        left_(call["left"].toInt()),
        right_(call["right"].toInt()) {
    if (keep_ < 1) {
      const auto read = [&](const char* name) -> uint64_t {
        return call.tensor(name).item<int64_t>();
      };
      dropout_ = {{read("seed"), read("offset")},
                  call["dropout"].toDouble(),
                  call["head_stride"].toOptional<int64_t>()};
    }
  }

  void run() const {
    Heads all;
    all.query = call_.tensor("query");
    all.key = call_.tensor("key");
    all.value = call_.tensor("value");
    all.bias = call_.tensor("bias");
    all.output = call_.tensor("output");
    all.logsumexp = call_.tensor("logsumexp");
    if (backward_) {
      all.grad_output = call_.tensor("grad_output");
      all.grad_query = call_.tensor("grad_query");
      all.grad_key = call_.tensor("grad_key");
      all.grad_value = call_.tensor("grad_value");
      all.grad_bias = call_.tensor("grad_bias");
    }
    if (call_.tensor("query_starts").defined() || call_.tensor("key_counts").defined()) {
      return run_sequences(all);
    }
    run_batch(all);
  }

 private:
  /// Runs variable-length sequences, which are either the batch's items or packed into its only
  /// item.
  void run_sequences(Heads all) const {
    const Tensor query_starts = call_.tensor("query_starts");
    const Tensor key_starts = call_.tensor("key_starts");
    const Tensor key_counts = call_.tensor("key_counts");
    const bool packed = query_starts.defined();
    const Tensor logsumexp = std::exchange(all.logsumexp, {});
    clear_results(all);
    for (int64_t i = 0; i < (packed ? query_starts.numel() - 1 : all.query.size(0)); ++i) {
      const auto entry = [&](const Tensor& list, int64_t ahead) {
        return list[i + ahead].item<int64_t>();
      };
      const int64_t row = packed ? entry(query_starts, 0) : 0;
      const int64_t rows = packed ? entry(query_starts, 1) - row : all.query.size(2);
      const int64_t column = packed ? entry(key_starts, 0) : 0;
      const int64_t columns =
          key_counts.defined() ? entry(key_counts, 0) : entry(key_starts, 1) - column;
      const Heads::Slicer item = Heads::range(0, packed ? 0 : i, 1);
      Heads one =
          all.slice(item, item).slice(Heads::range(2, row, rows), Heads::range(2, column, columns));
      for (Tensor* bias : {&one.bias, &one.grad_bias}) {
        if (bias->defined()) *bias = bias->narrow(3, column, columns);
      }
      // A 2D log-sum-exp is packed too: (head, position).
      one.logsumexp = logsumexp.dim() == 2 ? logsumexp.unsqueeze(0).narrow(2, row, rows)
                                           : logsumexp.narrow(0, i, 1).narrow(2, 0, rows);
      one.first = i * all.query.size(1);
      run_batch(one);
    }
  }

  void clear_results(const Heads& heads) const {
    if (!backward_) heads.output.zero_();
    for (const Tensor& each :
         {heads.grad_query, heads.grad_key, heads.grad_value, heads.grad_bias}) {
      if (each.defined()) each.zero_();
    }
  }

  void run_batch(const Heads& heads) const {
    if (heads.query.numel() == 0 || heads.value.numel() == 0) {
      if (!backward_) heads.logsumexp.zero_();
      return clear_results(heads);
    }
    if (keep_ == 1 && !heads.grad_bias.defined() && heads.query.size(3) == heads.value.size(3)) {
      run_fused(heads);
      if (backward_ || !may_have_lost_nan(heads)) return;
    }
    const Tensor window = window_mask(heads);
    const int64_t group = heads.group();
    const int64_t for_key_head = group * heads.query.size(2) * heads.key.size(2);
    const int64_t at_once = std::max<int64_t>(1, kWeightsAtOnce / for_key_head);
    const int64_t items = std::max<int64_t>(1, at_once / heads.key.size(1));
    for (int64_t item = 0; item < heads.query.size(0); item += items) {
      const Heads::Slicer batch =
          Heads::range(0, item, std::min(items, heads.query.size(0) - item));
      for (int64_t head = 0; head < heads.key.size(1); head += at_once) {
        const int64_t count = std::min(at_once, heads.key.size(1) - head);
        Heads part =
            heads.slice(batch, batch)
                .slice(Heads::range(1, head * group, count * group), Heads::range(1, head, count));
        part.first += item * heads.query.size(1) + head * group;
        run_unfused(part, window);
      }
    }
  }

  /// The CPU's fused kernel can take a row of NaN for a masked one, whose log-sum-exp is 0.
  static bool may_have_lost_nan(const Heads& heads) {
    if (heads.logsumexp.all().item<bool>()) return false;
    const bool finite =
        heads.query.isfinite().all().item<bool>() && heads.key.isfinite().all().item<bool>();
    return !finite || (heads.bias.defined() && heads.bias.isnan().any().item<bool>());
  }

  /// The index of the key that is aligned with the first query.
  [[nodiscard]] int64_t diagonal(const Heads& heads) const {
    return call_["from_end"].toBool() ? heads.key.size(2) - heads.query.size(2) : 0;
  }

  /// The additive mask of the sliding or causal window. Undefined if every query sees every key.
  [[nodiscard]] Tensor window_mask(const Heads& heads) const {
    const int64_t rows = heads.query.size(2);
    const int64_t columns = heads.key.size(2);
    const int64_t middle = diagonal(heads);
    const bool cuts_right = right_ >= 0 && middle + right_ + 1 < columns;
    if (left_ < 0 && !cuts_right) return {};
    const Tensor masked = heads.query.new_full({rows, columns}, kMasked, at::kFloat);
    const Tensor mask = masked.triu(cuts_right ? middle + right_ + 1 : columns);
    return left_ < 0 ? mask : mask.add_(masked.tril(middle - left_ - 1));
  }

  void run_fused(const Heads& heads) const {
    // Few CPUs have a fast fp16 GEMM.
    const at::ScalarType type =
        heads.query.scalar_type() == at::kBFloat16 ? at::kBFloat16 : at::kFloat;
    const auto shared = [&](const Tensor& tensor) {
      return (kFusedKernelHasGqa ? tensor : heads.repeat_kv(tensor)).to(type);
    };
    const bool causal = left_ < 0 && right_ == 0 && diagonal(heads) == 0;
    std::optional<Tensor> mask;
    if (heads.bias.defined())
      mask = heads.bias.scalar_type() == type ? heads.bias : heads.bias.to(at::kFloat);
    if (const Tensor window = causal ? Tensor() : window_mask(heads); window.defined()) {
      mask = mask ? mask->add(window) : window;
    }
    if (!backward_) {
      const auto [output, logsumexp] = at::_scaled_dot_product_flash_attention_for_cpu(
          heads.query.to(type), shared(heads.key), shared(heads.value), 0, causal, mask, scale_);
      heads.output.copy_(output);
      heads.logsumexp.copy_(logsumexp);
      return;
    }
    const auto [grad_query, grad_key, grad_value] =
        at::_scaled_dot_product_flash_attention_for_cpu_backward(
            heads.grad_output.to(type), heads.query.to(type), shared(heads.key),
            shared(heads.value), heads.output.to(type), heads.logsumexp, 0, causal, mask, scale_);
    heads.grad_query.copy_(grad_query);
    Heads::store_kv_gradient(heads.grad_key, grad_key);
    Heads::store_kv_gradient(heads.grad_value, grad_value);
  }

  void run_unfused(const Heads& heads, const Tensor& window) const {
    const Tensor query = heads.query.to(at::kFloat).mul(scale_);
    const Tensor key = heads.repeat_kv(heads.key.to(at::kFloat));
    const Tensor value = heads.repeat_kv(heads.value.to(at::kFloat));
    const Tensor scores = query.matmul(key.mT());
    if (heads.bias.defined()) scores.add_(heads.bias);
    if (window.defined()) scores.add_(window);

    // A fully masked row has zero weights, and a log-sum-exp of zero.
    const Tensor largest = scores.amax(-1, true);
    const Tensor masked = largest.isneginf();
    const Tensor weights = scores.softmax(-1);
    if (masked.any().item<bool>()) weights.masked_fill_(masked, 0);
    Tensor kept = weights;
    if (keep_ < 1) {
      kept = weights.new_empty(weights.sizes());
      dropout_.draw(kept, heads.first);
      kept.mul_(weights);
    }
    if (!backward_) {
      const Tensor logsumexp = largest.sub(weights.amax(-1, true).log_()).masked_fill_(masked, 0);
      heads.logsumexp.copy_(logsumexp.squeeze(-1));
      heads.output.copy_(kept.matmul(value));
      return;
    }
    const Tensor grad_output = heads.grad_output.to(at::kFloat);
    const Tensor grad_scores = grad_output.matmul(value.mT()).mul_(kept);
    grad_scores.addcmul_(weights, grad_scores.sum(-1, true), -1);
    heads.grad_query.copy_(grad_scores.matmul(key).mul_(scale_));
    Heads::store_kv_gradient(heads.grad_key, grad_scores.mT().matmul(query));
    Heads::store_kv_gradient(heads.grad_value, kept.mT().matmul(grad_output));
    if (heads.grad_bias.defined()) heads.grad_bias.copy_(grad_scores);
  }

  Call call_;
  bool backward_;
  double scale_;
  double keep_;
  int64_t left_;
  int64_t right_;
  rng::AttentionDropout dropout_;
};

}  // namespace

void attention(const Operator& op, Values& values) {
  Attention(Call(op, values), false).run();
  values.clear();
}

void attention_backward(const Operator& op, Values& values) {
  Attention(Call(op, values), true).run();
  values.clear();
}

}  // namespace softwarp::bridge
