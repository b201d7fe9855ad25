#pragma once

#include <cstdint>

#include "hostmath/base/convert.h"
#include "hostmath/base/matrix.h"

/// GEMM with AVX-512's bf16 dot-product instruction, which does twice the work of an fp32 FMA.
/// Unlike a card, the instruction flushes subnormal numbers to zero, so blocks in which one could
/// arise are widened to fp32 and go to OpenBLAS.
namespace softwarp::hostmath::bf16 {

/// Whether this CPU has the instruction, and the types and shapes of a and b gain from it.
bool applies(const Matrix& a, const Matrix& b);

/// sum = alpha a b + beta sum, on this thread. sum is column-major F32.
void multiply(Number alpha, const Matrix& a, const Matrix& b, Number beta, const Matrix& sum);

// The rest is defined in avx512/bf16_kernel.cpp. A packed operand consists of strips of 16 rows,
// padded with zeros. A strip has one vector for each pair of columns, with a 32-bit word for each
// row.
constexpr int64_t kStrip = 16;
constexpr int64_t kPanel = 3 * kStrip;

/// One of the operand's strides must be 1.
void pack(const Matrix& factor, uint32_t* packed);

/// sum = alpha a b' + beta sum, where sum has at most kPanel rows.
void multiply_packed(float alpha, const uint32_t* a, const uint32_t* b, int64_t pairs, float beta,
                     const Matrix& sum);

}  // namespace softwarp::hostmath::bf16
