#pragma once

#include <cstdint>

namespace softwarp::engine {

inline constexpr int32_t kCubeFaces = 6;

struct CubeTexel {
  int32_t x;
  int32_t y;
  int32_t face;
};

/// For a texel one step past an edge of its face, the texel of the next face that touches that
/// edge. Past a corner it is one of the two that do. A texel within the face stays as it is.
[[nodiscard]] CubeTexel fold_over_edge(CubeTexel texel, int32_t size);

}  // namespace softwarp::engine
