#include "engine/interpreter/simd.h"

#include "support/vector_isa.h"

namespace softwarp::engine::interpreter {

const SimdLevel& choose_simd_level() {
  switch (choose_vector_isa()) {
#ifdef __x86_64__
    case VectorIsa::Avx512: return avx512::kLevel;
    case VectorIsa::Avx2: return avx2::kLevel;
#endif
    default: return portable::kLevel;
  }
}

}  // namespace softwarp::engine::interpreter
