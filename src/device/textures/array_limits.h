#pragma once

#include <cstdint>

#include "machine/profile.h"
#include "support/dim3.h"

// The size and alignment limits of arrays, textures and surfaces.
namespace softwarp::device {

/// The largest arrays, in elements, from the Programming Guide's table for compute capability 6.0
/// and later. A dimension that the shape lacks is 0.
struct ArrayLimits {
  Dim3 texture_1d{131072, 0, 0};
  Dim3 surface_1d{32768, 0, 0};
  Dim3 texture_2d{131072, 65536, 0};
  Dim3 gather{32768, 32768, 0};
  Dim3 texture_3d{16384, 16384, 16384};
  Dim3 texture_3d_alternate{8192, 8192, 32768};
  Dim3 layered{32768, 32768, 2048};
  Dim3 cubemap{32768, 32768, 2046};
  Dim3 mipmapped{32768, 32768, 0};
  // Textures in linear memory.
  Dim3 linear{1U << 28, 0, 0};
  Dim3 pitched{131072, 65000, 0};
  uint32_t pitch_bytes = 2097120;
};

[[nodiscard]] ArrayLimits array_limits(const machine::Profile& profile);

inline constexpr uint32_t kTextureAlignment = 512;
inline constexpr uint32_t kTexturePitchAlignment = 32;

}  // namespace softwarp::device
