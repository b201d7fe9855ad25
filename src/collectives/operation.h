#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "collectives/mesh.h"

// One NCCL call, as this layer sees it.
namespace softwarp::collectives {

/// In the order of ncclDataType_t.
enum class Type : uint8_t { I8, U8, I32, U32, I64, U64, F16, F32, F64, BF16, E4M3, E5M2 };
/// In the order of ncclRedOp_t.
enum class Operator : uint8_t { Sum, Product, Max, Min, Average, PremultipliedSum };

constexpr size_t size_of(Type type) {
  return std::array<size_t, 12>{1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1}[static_cast<size_t>(type)];
}

/// The fields of an operation that must match between ranks. It is sent as raw bytes.
struct Signature {
  Kind kind = Kind::AllReduce;
  Type type = Type::U8;
  Operator op = Operator::Sum;
  bool has_data = true;  ///< False where a dry run has no values to give.
  int32_t peer = 0;      ///< Or the root.
  uint64_t count = 0;    ///< The elements in one rank's share.

  [[nodiscard]] size_t bytes() const { return count * size_of(type); }
  [[nodiscard]] bool reduces() const { return kind <= Kind::ReduceScatter; }
  [[nodiscard]] bool point_to_point() const { return kind >= Kind::Send; }
  /// Whether another rank's operation `other` is the counterpart of this one.
  [[nodiscard]] bool matches(const Signature& other) const;
  /// For messages, as in "ncclReduce of 8 float32 (sum, root 0)".
  [[nodiscard]] std::string text() const;
};

/// The scalar of a pre-multiplied sum.
struct Factor {
  std::array<std::byte, 8> value{};
  const std::byte* address = nullptr;  ///< If set, it is read when the operation runs.
};

/// One rank's side of an operation. A buffer that this rank does not use is empty.
struct Operation : Signature {
  std::span<const std::byte> in;
  std::span<std::byte> out;
  Factor factor;
};

/// The sizes of a rank's input and output buffers, in multiples of `count` elements.
struct Shares {
  size_t in;
  size_t out;
};
[[nodiscard]] Shares shares_of(const Signature& signature, int rank, int size);

[[nodiscard]] bool overlap(std::span<const std::byte> a, std::span<const std::byte> b);

/// NCCL's function, as a string literal.
[[nodiscard]] const char* name_of(Kind kind);

}  // namespace softwarp::collectives
