#include "hostmath/dnn/pointwise.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "hostmath/base/parallel.h"
#include "hostmath/base/simd.h"
#include "hostmath/dnn/activations.h"
#include "support/vectorized.h"

namespace softwarp::hostmath::dnn {
namespace {

constexpr int64_t kBlocksPerTask = 8;

/// The post-ops that commonly follow layers, vectorised to run at memory speed. Returns false for
/// any other.
template <class T>
SOFTWARP_VECTORIZED bool apply_common_op(const PostOp& op, const T* in, const T* other, T* out,
                                         int64_t count) {
  const auto scale = static_cast<T>(op.scale);
  const auto other_scale = static_cast<T>(op.operand_scale);
  switch (op.operation) {
    case Operation::Identity:
#pragma omp simd
      for (int64_t i = 0; i < count; ++i) out[i] = scale * in[i];
      return true;
    case Operation::Add:
#pragma omp simd
      for (int64_t i = 0; i < count; ++i) out[i] = scale * in[i] + other_scale * other[i];
      return true;
    case Operation::Relu: {
      const auto floor = static_cast<T>(op.floor);
      const auto ceiling = static_cast<T>(op.ceiling);
      const auto slope = static_cast<T>(op.coefficient);
      const T for_nan = op.keeps_nan ? std::numeric_limits<T>::quiet_NaN() : floor;
#pragma omp simd
      for (int64_t i = 0; i < count; ++i) {
        const T x = scale * in[i];
        const T leak = slope * (x - floor);
        const T below = slope == 0 ? floor : floor + leak;
        const T bounded = x > floor ? (x < ceiling ? x : ceiling) : below;
        out[i] = std::isnan(x) ? for_nan : bounded;
      }
      return true;
    }
    default: return false;
  }
}

template <class T>
void apply_other_op(const PostOp& op, const T* in, const T* other, T* out, int64_t count) {
  const auto scale = static_cast<T>(op.scale);
  const auto other_scale = static_cast<T>(op.operand_scale);
  const auto k = static_cast<T>(op.coefficient);
  const auto each = [&](auto function) {
    for (int64_t i = 0; i < count; ++i) out[i] = function(scale * in[i], other_scale * other[i]);
  };
  const auto unless_nan = [&](T x, T y, T result) {
    return op.keeps_nan && std::isunordered(x, y) ? x + y : result;
  };
  switch (op.operation) {
    case Operation::Sqrt: return each([](T x, T) { return std::sqrt(x); });
    case Operation::Complement: return each([](T x, T) { return 1 - x; });
    case Operation::Sigmoid: return each([](T x, T) { return sigmoid(x); });
    case Operation::Tanh: return each([](T x, T) { return hyperbolic_tangent(x); });
    case Operation::Elu: return each([k](T x, T) { return x > 0 ? x : k * exp_minus_one(x); });
    case Operation::Swish: return each([k](T x, T) { return x * sigmoid(k * x); });
    case Operation::Gelu:
      return each([](T x, T) { return x * std::erfc(-x / std::numbers::sqrt2_v<T>) / 2; });
    case Operation::GeluTanh:
      return each([](T x, T) {
        constexpr T kFactor = 2 * std::numbers::sqrt2_v<T> * std::numbers::inv_sqrtpi_v<T>;
        return x * sigmoid(kFactor * (x + static_cast<T>(0.044715) * x * x * x));
      });
    case Operation::Subtract: return each([](T x, T y) { return x - y; });
    case Operation::Multiply: return each([](T x, T y) { return x * y; });
    case Operation::Divide: return each([](T x, T y) { return x / y; });
    case Operation::Minimum:
      return each([&](T x, T y) { return unless_nan(x, y, std::fmin(x, y)); });
    case Operation::Maximum:
      return each([&](T x, T y) { return unless_nan(x, y, std::fmax(x, y)); });
    case Operation::SigmoidBackward: return each([](T dy, T y) { return dy * y * (1 - y); });
    case Operation::TanhBackward: return each([](T dy, T y) { return dy * (1 - y * y); });
    case Operation::ReluBackward:
      return each([&](T dy, T x) { return x > op.floor && x <= op.ceiling ? dy : 0; });
    case Operation::EluBackward:
      return each([k](T dy, T x) { return x > 0 ? dy : dy * k * std::exp(x); });
    case Operation::SwishBackward:
      return each([k](T dy, T x) {
        const T gate = sigmoid(k * x);
        return dy * gate * (1 + k * x * (1 - gate));
      });
    default: break;
  }
}

/// `operands` is the index, in `blocks`, of the first post-op's operand.
template <class T>
void finish_block(const Blocks& blocks, const Blocks::Block& block, const Source<T>& source,
                  const std::vector<PostOp>& post_ops, size_t operands) {
  static constexpr BlockBuffer<T> kZeros{};
  BlockBuffer<T> buffer;
  BlockBuffer<T> operand_buffer;
  T* const output = blocks.direct<T>(0, block);
  // Only the last post-op may write to the output, because earlier ones may still have to read it.
  const auto destination = [&](bool last) { return last && output ? output : buffer.data(); };
  const int64_t count = block.length * block.lines;

  const T* values = source(blocks, block, destination(post_ops.empty()));
  for (const PostOp& op : post_ops) {
    const T* other = kZeros.data();
    if (op.operand.rank > 0) other = blocks.read(operands++, block, operand_buffer.data());
    if (op.scale == 0) values = kZeros.data();
    T* const out = destination(&op == &post_ops.back());
    if (!apply_common_op(op, values, other, out, count)) {
      apply_other_op(op, values, other, out, count);
    }
    values = out;
  }
  if (values != output) blocks.write(0, block, values);
}

Target with_tensors(Target target, const auto& change) {
  target.output = change(target.output);
  for (PostOp& op : target.post_ops) {
    if (op.operand.rank > 0) op.operand = change(op.operand);
  }
  return target;
}

}  // namespace

Target& Target::then(PostOp op) {
  op.operand = op.operand_scale == 0 ? Tensor{} : op.operand.broadcast_to(output);
  if (op.operation == Operation::Add && op.operand.rank == 0) {
    op.operation = Operation::Identity;
  }
  if (op.operation != Operation::Identity || op.scale != 1) post_ops.push_back(op);
  return *this;
}

Target& Target::blend(double alpha, double beta) {
  return then({Operation::Add, alpha, output, beta});
}

Target Target::slice(int dimension, int64_t first, int64_t end) const {
  return with_tensors(*this, [&](const Tensor& each) { return each.slice(dimension, first, end); });
}

Target Target::flipped(int first) const {
  return with_tensors(*this, [&](const Tensor& each) { return each.flipped(first); });
}

template <class T>
void produce(std::vector<Tensor> inputs, const Source<T>& source, const Target& target,
             bool on_all_cores) {
  for (Tensor& input : inputs) input = input.broadcast_to(target.output);
  inputs.insert(inputs.begin(), target.output);
  const size_t operands = inputs.size();
  for (const PostOp& op : target.post_ops) {
    if (op.operand.rank > 0) inputs.push_back(op.operand);
  }
  const Blocks blocks(std::move(inputs));
  const auto task = [&](int64_t number) {
    const int64_t end = std::min(blocks.count(), (number + 1) * kBlocksPerTask);
    for (int64_t i = number * kBlocksPerTask; i < end; ++i) {
      finish_block(blocks, blocks.at(i), source, target.post_ops, operands);
    }
  };
  const int threads = on_all_cores ? threads_for(8.0 * target.output.count()) : 1;
  parallel_for(divide_up(blocks.count(), kBlocksPerTask), task, threads);
}

template void produce(std::vector<Tensor>, const Source<float>&, const Target&, bool);
template void produce(std::vector<Tensor>, const Source<double>&, const Target&, bool);

void copy_rounded(const Tensor& from, const Tensor& to, Rounding rounding) {
  const auto round = [=](const Blocks& blocks, const Blocks::Block& block, float* buffer) {
    simd().round(blocks.read(1, block, buffer), buffer, block.length * block.lines, rounding);
    return buffer;
  };
  produce<float>({from}, round, {to}, false);
}

void fill(double value, const Target& target) {
  Tensor one{reinterpret_cast<std::byte*>(&value), Type::F64, target.output.rank};
  one.size.fill(1);
  apply(one, target);
}

void apply(const Tensor& input, const Target& target, bool on_all_cores) {
  with_precision(input.type == Type::F64 ? input.type : target.output.type, [&]<class T>(T) {
    const auto read = [](const Blocks& blocks, const Blocks::Block& block, T* buffer) {
      return blocks.read(1, block, buffer);
    };
    produce<T>({input}, read, target, on_all_cores);
  });
}

}  // namespace softwarp::hostmath::dnn
