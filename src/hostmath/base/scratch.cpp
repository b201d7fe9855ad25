#include "hostmath/base/scratch.h"

#include <algorithm>

namespace softwarp::hostmath {

void Scratch::reserve(size_t bytes) {
  constexpr size_t kCacheLine = 64;
  constexpr size_t kMinPooledBytes = size_t{64} << 10;  // malloc reuses smaller blocks by itself.
  if (data_ != nullptr && bytes <= capacity_) return;
  *this = Scratch();
  if (bytes >= kMinPooledBytes) {
    // With padding, so that a kernel's vector load at the last element stays in mapped memory.
    large_ = engine::Scratch(bytes + kCacheLine);
    data_ = large_.data();
  } else {
    small_ = std::make_unique_for_overwrite<std::byte[]>(bytes + kCacheLine);  // NOLINT(*-c-arrays)
    data_ = small_.get() + -reinterpret_cast<uintptr_t>(small_.get()) % kCacheLine;
  }
  capacity_ = bytes;
}

Matrix Scratch::matrix(Type type, int64_t rows, int64_t columns) {
  reserve(rows * columns * size_of(type));
  return {data_, type, rows, columns, 1, std::max<int64_t>(rows, 1)};
}

}  // namespace softwarp::hostmath
