#pragma once

// What the random operators share. Each is split in two, as on a card. The host part checks,
// allocates and advances the generator. The kernel, which a graph may replay, draws the numbers.
// Tensors must be on the thread's current device.

#include <ATen/core/Generator.h>
#include <ATen/cuda/PhiloxCudaState.h>
#include <c10/util/FunctionRef.h>

#include <functional>
#include <initializer_list>

#include "common/operator.h"
#include "random/philox.h"

namespace at {
struct TensorIteratorBase;
}

namespace softwarp::bridge::rng {

using at::Tensor;
using Tensors = at::ArrayRef<Tensor>;
using OptionalGenerator = std::optional<at::Generator>;

/// The range of Philox offsets that one kernel may use, from philox_cuda_state().
class Reservation {
 public:
  /// Advances `generator`, or else the card's default generator, by `words` 32-bit words.
  Reservation(const OptionalGenerator& generator, uint64_t words);

  /// Call this inside the kernel, because each replay of a graph has its own offset.
  [[nodiscard]] Philox philox() const;

 private:
  at::PhiloxCudaState state_;
};

/// Runs `kernel` in the order of the current stream, on CPU aliases of `written` and then of
/// `read`. The report counts it under `name`, which must be static. If it throws, that is a
/// device-side assert.
void launch(const char* name, std::initializer_list<Tensor> written,
            std::initializer_list<Tensor> read, std::function<void(Tensors)> kernel);

/// Calls `task` with each index below `count` on PyTorch's threads, each of which takes `grain`
/// indices at a time. It must not throw.
void in_parallel(int64_t count, int64_t grain, c10::function_ref<void(int64_t)> task);

/// Lets `write` fill a contiguous buffer with the elements of `out`, and copies that if `out` is
/// strided.
void write_in_order(const Tensor& out, c10::function_ref<void(std::byte*)> write);

/// A view of an operand whose indices are in the order in which the iterator visits them.
Tensor operand(const at::TensorIteratorBase& operands, int index);

/// Whether it is Float, Double, Half or BFloat16.
bool is_real(at::ScalarType type);

/// Whether it is one of those, a signed integer or Byte: AT_DISPATCH_ALL_TYPES_AND2(Half,
/// BFloat16).
bool is_number(at::ScalarType type);

/// Calls `body` with a zero of a type that `is_real`.
template <class Body>
void with_real_type(at::ScalarType type, const Body& body) {
  if (type == at::kHalf) return body(at::Half());
  if (type == at::kBFloat16) return body(at::BFloat16());
  if (type == at::kFloat) return body(float{});
  body(double{});
}

constexpr int64_t divide_up(int64_t count, int64_t size) { return (count + size - 1) / size; }

}  // namespace softwarp::bridge::rng
