#pragma once

// Converting runs of samples to and from a tensor's elements, as static_cast does on a card.
// Doubles always stay doubles.

#include <c10/core/ScalarType.h>

#include <cstdint>

namespace softwarp::bridge::rng {

void store(const float* samples, int count, at::ScalarType type, void* elements);
void store(const double* samples, int count, at::ScalarType type, void* elements);
void store(const int64_t* samples, int count, at::ScalarType type, void* elements);

/// From fp32 or a 16-bit float.
void load(const void* elements, int count, at::ScalarType type, float* samples);

}  // namespace softwarp::bridge::rng
