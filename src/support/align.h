#pragma once

#include <concepts>
#include <type_traits>

namespace softwarp {

template <std::unsigned_integral T>
constexpr T divide_up(T value, std::type_identity_t<T> divisor) {
  return value / divisor + (value % divisor != 0 ? 1 : 0);
}

template <std::unsigned_integral T>
constexpr T align_up(T value, std::type_identity_t<T> alignment) {
  return divide_up(value, alignment) * alignment;
}

}  // namespace softwarp
