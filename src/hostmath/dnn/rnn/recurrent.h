#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "hostmath/base/convert.h"
#include "hostmath/dnn/dropout.h"
#include "hostmath/dnn/tensor.h"

// Recurrent networks: plain RNN, LSTM and GRU.
namespace softwarp::hostmath::dnn {

enum class Cell : uint8_t { Relu, Tanh, Lstm, Gru };

/// A stack of recurrent layers. A pass is one direction of one layer, and they are numbered in
/// order.
struct Network {
  Cell cell = Cell::Relu;
  Type type = Type::F32;
  int64_t inputs = 0;
  int64_t hidden = 0;
  int64_t outputs = 0;  ///< Of one pass. If below `hidden`, the LSTM has a projection.
  int64_t layers = 0;
  int64_t directions = 1;
  bool has_input_bias = true;
  bool has_recurrent_bias = true;
  bool skips_input = false;  ///< CUDNN_SKIP_INPUT: the first layer has no input weights.
  double lowest_cell = -std::numeric_limits<double>::infinity();
  double highest_cell = std::numeric_limits<double>::infinity();
  Rounding rounding = Rounding::None;  ///< In its GEMMs.
  double dropout = 0;                  ///< Between layers, in training.
  DropoutState* generator = nullptr;

  /// The offsets of a pass's parameters, in elements, or -1 if absent. Each is row-major, gate
  /// after gate.
  struct Parameters {
    int64_t input;
    int64_t recurrent;
    int64_t projection;
    int64_t input_bias;
    int64_t recurrent_bias;
  };

  [[nodiscard]] int64_t passes() const { return layers * directions; }
  [[nodiscard]] int64_t gates() const { return cell == Cell::Lstm ? 4 : cell == Cell::Gru ? 3 : 1; }
  [[nodiscard]] bool projects() const { return outputs < hidden; }
  [[nodiscard]] int64_t inputs_of(int64_t layer) const {
    return layer == 0 ? inputs : directions * outputs;
  }

  /// All matrices come first, and then all biases.
  [[nodiscard]] Parameters parameters(int64_t pass) const;
  [[nodiscard]] int64_t parameter_count() const;

  /// The memory that calls need for this many tokens. A token is one time step of one sequence.
  [[nodiscard]] int64_t workspace_bytes(int64_t tokens, bool training) const;
  [[nodiscard]] int64_t reserve_bytes(int64_t tokens) const;
};

/// A batch of sequences of vectors.
struct Sequences {
  /// Padded: time x batch x vector. Packed: tokens x vector, in order of time, with the longest
  /// sequence first.
  Tensor values;
  std::vector<int32_t> lengths;
  std::optional<double> padding;  ///< What an output holds after the end of a sequence.

  [[nodiscard]] int64_t tokens() const;
};

/// States are passes x batch x size. One with null data reads as zeros, and is not written.
struct States {
  Tensor hidden;
  Tensor cell;
};

struct Memory {
  std::byte* parameters = nullptr;
  std::byte* workspace = nullptr;
  std::byte* reserve = nullptr;  ///< What the backward passes need. Null for inference.
};

void run_forward(const Network& network, const Memory& memory, const Sequences& x,
                 const States& first, const Sequences& y, const States& last);

/// Also leaves the gates' gradients in the reserve.
void run_backward(const Network& network, const Memory& memory, const Sequences& dy,
                  const States& dlast, const Sequences& dx, const States& dfirst);

/// Adds the parameters' gradients to `memory.parameters`. It comes after `run_backward`.
void add_parameter_gradients(const Network& network, const Memory& memory, int64_t tokens);

}  // namespace softwarp::hostmath::dnn
