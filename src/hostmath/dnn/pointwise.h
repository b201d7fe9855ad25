#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <vector>

#include "hostmath/base/convert.h"
#include "hostmath/base/scratch.h"
#include "hostmath/dnn/blocks.h"
#include "hostmath/dnn/tensor.h"

// Elementwise operations on tensors, alone or fused after a layer.
namespace softwarp::hostmath::dnn {

enum class Operation : uint8_t {
  // Unary.
  Identity,
  Sqrt,
  Complement,  ///< 1 - value.
  Relu,
  Sigmoid,
  Tanh,
  Elu,
  Swish,
  Gelu,
  GeluTanh,
  // Binary, with the post-op's operand.
  Add,
  Subtract,
  Multiply,
  Divide,
  Minimum,
  Maximum,
  // Activation gradients: the value times the derivative. The operand is the activation's output...
  SigmoidBackward,
  TanhBackward,
  // ...or its input.
  ReluBackward,
  EluBackward,
  SwishBackward,
};

/// An elementwise operation fused after a layer: value = operation(scale * value, operand_scale *
/// operand). A scale of 0 gives 0 even for a NaN.
struct PostOp {
  Operation operation = Operation::Identity;
  double scale = 1;
  Tensor operand = {};  ///< Of rank 0 if there is none.
  double operand_scale = 1;
  double coefficient = 0;  ///< Relu's slope below `floor`, Elu's alpha or Swish's beta.
  double floor = 0;        ///< Relu's.
  double ceiling = std::numeric_limits<double>::infinity();
  bool keeps_nan = true;  ///< In Relu, Minimum and Maximum.
};

/// A layer's output tensor, and the post-ops to apply before storing to it. The result is rounded
/// only once. A post-op's operand may be the output itself.
struct Target {
  Tensor output;
  std::vector<PostOp> post_ops = {};

  /// Appends a post-op. Its operand is broadcast to the output's shape.
  Target& then(PostOp op);
  /// Adds output = alpha * value + beta * output. With a beta of zero, the output is not read.
  Target& blend(double alpha, double beta);

  [[nodiscard]] Target slice(int dimension, int64_t first, int64_t end) const;
  [[nodiscard]] Target flipped(int first) const;
};

/// Broadcasts `input`, applies the target's post-ops, and stores the result.
void apply(const Tensor& input, const Target& target, bool on_all_cores = true);

/// Copies a GEMM operand to F32 memory, rounded as tensor cores round it, on this thread.
void copy_rounded(const Tensor& from, const Tensor& to, Rounding rounding);

/// Like apply(), with one value for every element.
void fill(double value, const Target& target);

/// Returns a block's values, which it may put in `buffer`. The inputs are tensors 1, 2, ... of
/// `blocks`. The buffer may be the output, and so an input too.
template <class T>
using Source = std::function<const T*(const Blocks& blocks, const Blocks::Block& block, T* buffer)>;

/// Like apply(), with the values that `source` computes from the broadcast inputs.
template <class T>
void produce(std::vector<Tensor> inputs, const Source<T>& source, const Target& target,
             bool on_all_cores = true);

/// A row-major scratch tensor of type T, initialised from `shape` if `copies`.
template <class T>
struct Staged {
  Scratch memory;
  Tensor tensor;

  explicit Staged(const Tensor& shape, bool copies = true)
      : memory(shape.count() * sizeof(T)), tensor(shape.row_major(memory.get(), kTypeOf<T>)) {
    if (copies) apply(shape, {tensor}, false);
  }

  [[nodiscard]] T* data() const { return memory.get<T>(); }
};

/// Calls `function` with a double if `type` is F64, and otherwise with a float.
void with_precision(Type type, const auto& function) {
  if (type == Type::F64) {
    function(double{});
  } else {
    function(float{});
  }
}

}  // namespace softwarp::hostmath::dnn
