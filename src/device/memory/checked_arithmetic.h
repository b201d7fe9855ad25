#pragma once

#include <cstdint>

#include "support/error.h"

namespace softwarp::device {

/// a * b + c, for the program's sizes and offsets. Throws `overflow` if it does not fit.
inline uint64_t multiply_add(uint64_t a, uint64_t b, uint64_t c = 0,
                             Status overflow = Status::InvalidValue) {
  uint64_t result = 0;
  if (__builtin_mul_overflow(a, b, &result) || __builtin_add_overflow(result, c, &result)) {
    throw Error(overflow, "a size or an offset overflows 64 bits");
  }
  return result;
}

}  // namespace softwarp::device
