#pragma once

#include <functional>
#include <string_view>

#include "api/cudnn/tensors.h"
#include "api/math/host_math.h"
#include "hostmath/dnn/pointwise.h"

namespace softwarp::api::cudnn {

/// A call that computes: it checks its operands, and only then puts its work on the handle's
/// stream.
class Call {
 public:
  explicit Call(cudnnHandle_t handle);

  /// Returns `shape` at `data`'s host address. Throws unless a kernel on this card could read or
  /// write (`use`) the whole tensor.
  [[nodiscard]] Tensor bind(std::string_view name, Tensor shape, const void* data, Use use) const;

  [[nodiscard]] Tensor input(std::string_view name, auto descriptor, const void* data) const {
    return bind(name, shape_of(descriptor, name), data, Use::Read);
  }

  [[nodiscard]] Tensor output(std::string_view name, auto descriptor, void* data) const {
    return bind(name, shape_of(descriptor, name), data, Use::Write);
  }

  /// An input that has to have the sizes and the type of `model`.
  [[nodiscard]] Tensor input_like(const Tensor& model, std::string_view name,
                                  cudnnTensorDescriptor_t descriptor, const void* data) const;

  /// A scale on the host: a double for tensors of doubles, and otherwise a float.
  [[nodiscard]] double scale(std::string_view name, const void* pointer,
                             const Tensor& tensor) const;

  /// output = alpha * result + beta * output
  [[nodiscard]] dnn::Target blend(const void* alpha, const void* beta, const Tensor& output) const;

  /// Checks a buffer of `given` bytes, such as a workspace, of which `needed` bytes are used.
  /// Returns its host address, or null if `needed` is 0.
  [[nodiscard]] std::byte* memory(std::string_view name, const void* data, size_t given,
                                  int64_t needed, Use use = Use::Write) const;

  /// Throws for a type that the card lacks.
  void check_type(hostmath::Type type) const;

  [[nodiscard]] const Bounds& bounds() const { return bounds_; }
  [[nodiscard]] const MathStream& stream() const { return stream_; }

  cudnnStatus_t submit(const char* name, std::function<void()> body) const;

 private:
  MathStream stream_;
  Bounds bounds_;
};

}  // namespace softwarp::api::cudnn
