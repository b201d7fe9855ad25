#pragma once

#include "hostmath/base/matrix.h"

namespace softwarp::hostmath {

/// sums += a b on this thread, as tensor cores compute it with an fp16 accumulator: each sum is
/// rounded to fp16 after every 16 terms, so it overflows past 65,504 and stays infinite. a and b
/// may have any real type, but their values must be representable in fp16. `sums` is F32 or F64.
void multiply_accumulate_fp16(const Matrix& a, const Matrix& b, const Matrix& sums);

}  // namespace softwarp::hostmath
