#pragma once

#include <cstdint>

namespace softwarp {

/// The instruction sets that Softwarp's vector loops are compiled for.
enum class VectorIsa : uint8_t { Portable, Avx2, Avx512 };

/// The widest one that this CPU has, or the one that SOFTWARP_SIMD names. Throws
/// Error(InvalidValue) if the CPU lacks that one.
VectorIsa choose_vector_isa();

}  // namespace softwarp
