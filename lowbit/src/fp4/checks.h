#pragma once

// The argument checks that the runner and the autotuner share.

#include "common/card.h"
#include "fp4/problem.h"
#include "lowbit/fp4_gemm.h"

namespace lowbit::fp4_gemm {

void check_shape(FP4GemmType type, DataType output, const Shape& shape);

/// Checks pointers and overlap. The shape must have passed check_shape, with m > 0.
void check_operands(const Card& card, FP4GemmType type, const Problem& problem, Workspace workspace,
                    size_t needed);

}  // namespace lowbit::fp4_gemm
