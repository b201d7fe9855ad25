#pragma once

#include <cstring>

// The compiler's own vector types, at the width of the target, for loops that it does not
// vectorise well by itself.
#ifdef __AVX512F__
inline constexpr int kWidth = 16;
#else
inline constexpr int kWidth = 8;
#endif

using Floats = float __attribute__((vector_size(kWidth * sizeof(float))));
using Ints = int __attribute__((vector_size(kWidth * sizeof(int))));

template <class Vector, class T>
Vector load(const T* from) {
  Vector value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class Vector, class T>
void store(T* to, Vector value) {
  std::memcpy(to, &value, sizeof value);
}

template <class Vector>
Vector minimum(Vector a, Vector b) {
  return a < b ? a : b;
}

template <class Vector>
Vector maximum(Vector a, Vector b) {
  return a > b ? a : b;
}
