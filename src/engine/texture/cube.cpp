#include "engine/texture/cube.h"

#include <algorithm>
#include <array>

namespace softwarp::engine {
namespace {

struct Axis {
  int32_t index;
  int32_t sign;
};

/// The directions in which a face's x and y grow: the Programming Guide's table "Cubemap Fetch".
/// Face f looks along axis f / 2, backwards if f is odd.
constexpr std::array<std::array<Axis, 2>, kCubeFaces> kFaces{{
    {{{2, -1}, {1, -1}}},
    {{{2, 1}, {1, -1}}},
    {{{0, 1}, {2, 1}}},
    {{{0, 1}, {2, -1}}},
    {{{0, 1}, {1, -1}}},
    {{{0, -1}, {1, -1}}},
}};

}  // namespace

CubeTexel fold_over_edge(CubeTexel texel, int32_t size) {
  const bool past_x = texel.x < 0 || texel.x >= size;
  if (!past_x && texel.y >= 0 && texel.y < size) return texel;
  if (past_x) texel.y = std::clamp(texel.y, 0, size - 1);

  // From the cube's centre, in half texels. Folding moves the texel half a texel inwards.
  std::array<int32_t, 3> centre{};
  const auto [across, down] = kFaces[texel.face];
  centre[across.index] = across.sign * (2 * texel.x + 1 - size);
  centre[down.index] = down.sign * (2 * texel.y + 1 - size);
  centre[texel.face / 2] = texel.face % 2 == 0 ? size - 1 : 1 - size;

  const int32_t major = past_x ? across.index : down.index;
  const int32_t face = 2 * major + (centre[major] < 0 ? 1 : 0);
  const auto along = [&](Axis axis) { return (axis.sign * centre[axis.index] + size - 1) / 2; };
  return {along(kFaces[face][0]), along(kFaces[face][1]), face};
}

}  // namespace softwarp::engine
