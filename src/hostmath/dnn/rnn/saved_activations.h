#pragma once

#include <algorithm>
#include <cstdint>
#include <tuple>
#include <utility>

#include "hostmath/dnn/rnn/recurrent.h"

namespace softwarp::hostmath::dnn {

/// The layout of cuDNN's reserve space: the activations that an RNN saves for its backward pass, as
/// matrices with a row for each token. Inference uses the same layout in the workspace, but keeps
/// only one pass, two layers' inputs, and no gradients.
class SavedActivations {
 public:
  struct Pass {
    Tensor gates;
    Tensor cell_terms;
    Tensor previous;
    Tensor unprojected;
    Tensor dgates;
    Tensor drecurrent;
    Tensor dprojected;
  };

  /// With null `memory`, only the sizes may be asked for.
  SavedActivations(const Network& network, int64_t tokens, bool training,
                   std::byte* memory = nullptr)
      : network_(network), tokens_(tokens), training_(training), memory_(memory) {}

  [[nodiscard]] Type type() const { return accumulator_type(network_.type); }

  /// The size of a layer's input, or of its gradient.
  [[nodiscard]] int64_t input_bytes() const { return bytes_of(input_width()); }

  [[nodiscard]] int64_t bytes() const {
    return kHeaderBytes + bytes_of(inputs() * input_width() + passes() * pass_width());
  }

  /// The key of the dropout masks.
  [[nodiscard]] uint64_t& key() const { return *reinterpret_cast<uint64_t*>(memory_); }

  /// The network's output is the input of the layer after its last.
  [[nodiscard]] Tensor input(int64_t layer) const {
    return at(layer % inputs() * input_width(), network_.inputs_of(layer));
  }

  [[nodiscard]] Pass pass(int64_t number) const {
    int64_t column = inputs() * input_width() + number % passes() * pass_width();
    Pass result =
        lay_out([&](int64_t width) { return at(std::exchange(column, column + width), width); });
    if (network_.cell != Cell::Gru) result.drecurrent = result.dgates;
    return result;
  }

 private:
  static constexpr int64_t kHeaderBytes = 64;

  [[nodiscard]] int64_t inputs() const { return training_ ? network_.layers + 1 : 2; }
  [[nodiscard]] int64_t passes() const { return training_ ? network_.passes() : 1; }
  [[nodiscard]] int64_t input_width() const {
    return std::max(network_.inputs_of(0), network_.inputs_of(1));
  }
  [[nodiscard]] int64_t bytes_of(int64_t width) const { return tokens_ * width * size_of(type()); }

  [[nodiscard]] Tensor at(int64_t column, int64_t width) const {
    return Tensor::of(memory_ + kHeaderBytes + bytes_of(column), type(), {tokens_, width});
  }

  [[nodiscard]] Pass lay_out(const auto& take) const {
    const Network& n = network_;
    const int64_t gates = n.gates() * n.hidden;
    return {take(gates),
            take(n.gates() > 1 ? n.hidden : 0),
            take(n.outputs),
            take(n.projects() ? n.hidden : 0),
            take(training_ ? gates : 0),
            take(training_ && n.cell == Cell::Gru ? gates : 0),
            take(training_ && n.projects() ? n.outputs : 0)};
  }

  [[nodiscard]] int64_t pass_width() const {
    int64_t total = 0;
    std::ignore = lay_out([&](int64_t width) {
      total += width;
      return Tensor{};
    });
    return total;
  }

  const Network& network_;
  int64_t tokens_;
  bool training_;
  std::byte* memory_;
};

}  // namespace softwarp::hostmath::dnn
