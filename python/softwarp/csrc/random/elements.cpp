#include "random/elements.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "common/vectorized.h"

namespace softwarp::bridge::rng {
namespace {

template <class To, class From>
void convert(const From* from, int count, void* to) {
  std::copy_n(from, count, static_cast<To*>(to));
}

template <class To, class From>
void convert_vectorized(const From* from, int count, void* to) {
  vectorized(count, [=](int i) { static_cast<To*>(to)[i] = static_cast<To>(from[i]); });
}

/// A card saturates to 32 or 64 bits, and then drops the bits that do not fit.
int64_t saturate(float sample, at::ScalarType type) {
  if (type == at::kLong) {
    if (sample >= 0x1p63F) return INT64_MAX;
    return sample > -0x1p63F ? static_cast<int64_t>(sample) : INT64_MIN;
  }
  if (std::isnan(sample)) return 0;
  return static_cast<int64_t>(type == at::kByte ? std::clamp<double>(sample, 0, UINT32_MAX)
                                                : std::clamp<double>(sample, INT32_MIN, INT32_MAX));
}

}  // namespace

void store(const float* samples, int count, at::ScalarType type, void* elements) {
  if (type == at::kHalf) return convert_vectorized<at::Half>(samples, count, elements);
  if (type == at::kBFloat16) return convert_vectorized<at::BFloat16>(samples, count, elements);
  if (type == at::kFloat) return convert<float>(samples, count, elements);
  const size_t size = c10::elementSize(type);
  for (int i = 0; i < count; ++i) {
    const int64_t whole = saturate(samples[i], type);
    store(&whole, 1, type, static_cast<std::byte*>(elements) + i * size);
  }
}

void store(const double* samples, int count, at::ScalarType /*type*/, void* elements) {
  convert<double>(samples, count, elements);
}

void store(const int64_t* samples, int count, at::ScalarType type, void* elements) {
  if (type == at::kHalf) return convert<at::Half>(samples, count, elements);
  if (type == at::kBFloat16) return convert<at::BFloat16>(samples, count, elements);
  if (type == at::kFloat) return convert<float>(samples, count, elements);
  if (type == at::kDouble) return convert<double>(samples, count, elements);
  switch (c10::elementSize(type)) {
    case 1: return convert<uint8_t>(samples, count, elements);
    case 2: return convert<uint16_t>(samples, count, elements);
    case 4: return convert<uint32_t>(samples, count, elements);
    default: return convert<int64_t>(samples, count, elements);
  }
}

void load(const void* elements, int count, at::ScalarType type, float* samples) {
  if (type == at::kHalf) {
    convert_vectorized<float>(static_cast<const at::Half*>(elements), count, samples);
  } else if (type == at::kBFloat16) {
    convert_vectorized<float>(static_cast<const at::BFloat16*>(elements), count, samples);
  } else {
    std::memcpy(samples, elements, count * sizeof(float));
  }
}

}  // namespace softwarp::bridge::rng
