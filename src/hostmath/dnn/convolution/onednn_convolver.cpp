// Reorders a tile's inputs into the layouts that oneDNN's kernel wants, and its result back.

#include <mutex>
#include <utility>
#include <vector>

#include "hostmath/base/scratch.h"
#include "hostmath/dnn/convolution/convolver.h"
#include "hostmath/dnn/convolution/onednn.h"
#include "hostmath/dnn/pointwise.h"

namespace softwarp::hostmath::dnn {
namespace {

using onednn::Operand;

/// A tensor in an operand's layout: a copy, or the tensor itself if it has that already.
struct Reordered {
  Operand operand;
  Scratch buffer;
  void* data;

  Reordered(const Operand& wanted, const Tensor& tensor) : operand(wanted), data(tensor.data) {
    if (!operand.reorder) return;
    buffer = Scratch(onednn::bytes_of(*operand.layout));
    data = buffer.get();
  }

  static Reordered from(const Operand& wanted, const Tensor& tensor) {
    Reordered input(wanted, tensor);
    if (wanted.reorder) onednn::reorder(*wanted.reorder, tensor.data, input.data);
    return input;
  }

  void copy_to(const Tensor& tensor) const {
    if (operand.reorder) onednn::reorder(*operand.reorder, data, tensor.data);
  }

  [[nodiscard]] bool suits(const Operand& other) const {
    return onednn::same(*operand.layout, *other.layout);
  }

  [[nodiscard]] Tensor flat() const {
    const auto count = static_cast<int64_t>(onednn::bytes_of(*operand.layout) / sizeof(float));
    return Tensor::of(data, Type::F32, {count});
  }
};

void add(const Tensor& term, const Tensor& sum) { apply(term, Target{sum}.blend(1, 1), false); }

class OneDnnConvolver : public Convolver {
 public:
  void compute(const Convolution& tile) override {
    const auto plan = onednn::plan_for(tile);
    const bool forward = tile.pass == Pass::Forward;
    const Reordered x = forward ? Reordered::from(plan->x, tile.x) : Reordered(plan->x, tile.x);
    const Reordered y = forward ? Reordered(plan->y, tile.y) : Reordered::from(plan->y, tile.y);
    onednn::convolve(*plan->convolution, x.data, filter_for(plan->w, tile.w), y.data);
    (forward ? y : x).copy_to(tile.result());
  }

  void accumulate(const Convolution& tile) override {
    const auto plan = onednn::plan_for(tile);
    const Reordered x = Reordered::from(plan->x, tile.x);
    const Reordered y = Reordered::from(plan->y, tile.y);
    gradient_ = tile.w;
    Reordered* const sum = find(plan->w);
    if (sum == nullptr) {
      void* const first = filters_.emplace_back(plan->w, tile.w).data;
      return onednn::convolve(*plan->convolution, x.data, first, y.data);
    }
    const Scratch buffer(onednn::bytes_of(*plan->w.layout));
    onednn::convolve(*plan->convolution, x.data, buffer.get(), y.data);
    add(sum->flat().row_major(buffer.get(), Type::F32), sum->flat());
  }

  void finish() override {
    // One partial sum may have been computed in place in the gradient.
    bool started = false;
    for (const Reordered& sum : filters_) started |= !sum.operand.reorder;
    for (const Reordered& sum : filters_) {
      if (!sum.operand.reorder) continue;
      if (!std::exchange(started, true)) {
        sum.copy_to(gradient_);
        continue;
      }
      int64_t span = 1;
      for (int d = 0; d < gradient_.rank; ++d)
        span += (gradient_.size[d] - 1) * gradient_.stride[d];
      const Scratch buffer(span * sizeof(float));
      Tensor term = gradient_;
      term.data = buffer.get<std::byte>();
      sum.copy_to(term);
      add(term, gradient_);
    }
  }

 private:
  Reordered* find(const Operand& operand) {
    for (Reordered& filter : filters_) {
      if (filter.suits(operand)) return &filter;
    }
    return nullptr;
  }

  void* filter_for(const Operand& operand, const Tensor& w) {
    const std::scoped_lock lock(mutex_);
    const Reordered* const known = find(operand);
    return (known != nullptr ? *known : filters_.emplace_back(Reordered::from(operand, w))).data;
  }

  std::mutex mutex_;
  // The filter, or partial sums of its gradient, in each layout in use. Edge tiles may need another
  // layout than the rest.
  std::vector<Reordered> filters_;
  Tensor gradient_;
};

}  // namespace

std::unique_ptr<Convolver> make_onednn_convolver() { return std::make_unique<OneDnnConvolver>(); }

}  // namespace softwarp::hostmath::dnn
