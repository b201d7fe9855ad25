#include "adaptations/integer_division.h"

#include <utility>

#include "adaptations/loops.h"
#include "fallback/widening.h"

namespace softwarp::bridge {
namespace {

int64_t negate(int64_t value) { return static_cast<int64_t>(-static_cast<uint64_t>(value)); }

/// C's operators on a card, for a type of `bytes_` bytes.
class Divider {
 public:
  explicit Divider(size_t bytes) : bytes_(bytes) {}

  int64_t operator()(IntegerDivision kind, int64_t a, int64_t b) const {
    if (kind == IntegerDivision::Trunc) return quotient(a, b);
    if (kind == IntegerDivision::Gcd) return gcd(a, b);
    if (kind == IntegerDivision::Lcm) {
      const int64_t divisor = gcd(a, b);
      if (divisor == 0) return 0;
      return magnitude(static_cast<int64_t>(static_cast<uint64_t>(quotient(a, divisor)) * b));
    }
    const int64_t rest = remainder(a, b);
    if (kind == IntegerDivision::Floor) {
      return quotient(a, b) - (rest != 0 && (a < 0) != (b < 0) ? 1 : 0);
    }
    const bool flips_sign = kind == IntegerDivision::Modulo && rest != 0 && (rest < 0) != (b < 0);
    return flips_sign ? rest + b : rest;
  }

 private:
  /// Division by zero sets all bits. nvcc divides 64-bit numbers in 32 bits if both fit, which then
  /// sets only the low 32.
  [[nodiscard]] int64_t by_zero(int64_t a) const {
    return bytes_ == 8 && std::in_range<uint32_t>(a) ? int64_t{UINT32_MAX} : -1;
  }

  [[nodiscard]] int64_t quotient(int64_t a, int64_t b) const {
    if (b == 0) return by_zero(a);
    return b == -1 ? negate(a) : a / b;
  }

  [[nodiscard]] int64_t remainder(int64_t a, int64_t b) const {
    if (b == 0) return by_zero(a);
    return b == -1 ? 0 : a % b;
  }

  /// Types of under 32 bits are computed in 32.
  [[nodiscard]] int64_t magnitude(int64_t value) const {
    if (bytes_ < 8) value = static_cast<int32_t>(value);
    return value < 0 ? negate(value) : value;
  }

  [[nodiscard]] int64_t gcd(int64_t a, int64_t b) const {
    a = magnitude(a);
    b = magnitude(b);
    while (a != 0) b = std::exchange(a, remainder(b, a));
    return b;
  }

  size_t bytes_;
};

}  // namespace

void divide_integers(const Operator& op, Values& values, IntegerDivision kind) {
  at::TensorIterator operands = iterate(op, values, 2);
  const auto compute = [&]<class T>(T) {
    map_elements<T, T, T>(operands, [kind](T a, T b) { return Divider(sizeof(T))(kind, a, b); });
    finish(operands, values);
  };
  switch (operands.common_dtype()) {
    case at::kByte: return compute(uint8_t{});
    case at::kChar: return compute(int8_t{});
    case at::kShort: return compute(int16_t{});
    case at::kInt: return compute(int32_t{});
    case at::kLong: return compute(int64_t{});
    default: return call_unchanged(op, values);
  }
}

}  // namespace softwarp::bridge
