#pragma once

#include <cstdint>
#include <vector>

#include "common/operator.h"

namespace softwarp::bridge {

/// The device memory that one operator uses, for --check. Without that it stays empty.
class OperandList {
 public:
  /// As softwarp::device::Operand::Use.
  enum class Use : uint8_t { Read, Select, Move, Write, Update, CopyFrom };

  /// Nothing is added for a tensor that is sparse, nested, quantized or on the host. `name` is
  /// static.
  void add(const char* name, const at::Tensor& tensor, Use use);
  void add_result(const c10::Storage& storage);
  /// Each as the operator's CUDA kernel would use it.
  void add_arguments(const Operator& op, Arguments arguments);

  /// Checks them as one piece of work on the stream, or as the graph's node that is running.
  void check(const char* name, void* stream) const;

 private:
  std::vector<const char*> names_;
  std::vector<int64_t> words_;  ///< In the layout that softwarp_check_operator() takes.
};

}  // namespace softwarp::bridge
