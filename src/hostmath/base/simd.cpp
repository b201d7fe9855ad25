#include "hostmath/base/simd.h"

#include "support/vector_isa.h"

namespace softwarp::hostmath {

const SimdLoops& simd() {
#ifdef __x86_64__
  static const VectorIsa isa = choose_vector_isa();
  if (isa == VectorIsa::Avx512) return avx512::kLoops;
  if (isa == VectorIsa::Avx2) return avx2::kLoops;
#endif
  return portable::kLoops;
}

}  // namespace softwarp::hostmath
