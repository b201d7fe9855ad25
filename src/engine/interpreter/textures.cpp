#include <algorithm>
#include <array>

#include "engine/interpreter/handlers.h"
#include "engine/interpreter/texture_objects.h"
#include "engine/texture/cube.h"
#include "engine/texture/fetch.h"

namespace softwarp::engine::interpreter {
namespace {

uint32_t query(const Texture& texture, ir::TextureProperty property, uint32_t level_number) {
  using enum ir::TextureProperty;
  const auto levels = static_cast<uint32_t>(texture.levels.size());
  const TextureLevel& level = texture.levels[std::min(level_number, levels - 1)];
  switch (property) {
    case Width: return level.width;
    case Height: return level.height;
    case Depth: return texture.layered || texture.cubemap ? 1 : level.slices;
    case Layers: return texture.layered ? level.slices / (texture.cubemap ? kCubeFaces : 1) : 0;
    case Levels: return levels;
    case NormalizedCoordinates: return texture.normalized_coordinates ? 1 : 0;
    case LinearFilter: return texture.linear_filter ? 1 : 0;
    case Samples:
    case LinearLayout: break;  // A surface is an array, whose layout is opaque.
  }
  return 0;
}

}  // namespace

const Step* run_texture_fetch(const Step* step, Warp& warp) {
  const auto coordinate = [&](size_t axis) {
    return warp.at<const LaneWords>(step->operands[1 + axis]);
  };
  const SimdLevel& simd = warp.block.code.simd();
  const Fetch fetch{ir::TextureForm::of(step->immediate),
                    {coordinate(0), coordinate(1), coordinate(2)},
                    warp.at<const std::array<uint64_t, kWarpSize>>(step->operands[4])};
  for_each_texture(step, warp, [&](const Texture& texture, Mask lanes) {
    if (fetch.form.geometry == ir::Geometry::Cube && !texture.cubemap) {
      warp.fault(step, first_lane(lanes), Status::IllegalInstruction,
                 "cubemap fetch from a texture whose array is not a cubemap");
    }
    for_each_lane(texture.anisotropic ? lanes : 0, [&](uint32_t lane) {
      if (((*fetch.detail)[lane] & ir::kUnevenGradients) == 0) return;
      warp.fault(step, lane, Status::NotSupported,
                 "anisotropic filtering is not supported; set the texture's maxAnisotropy to 1");
    });
    alignas(64) Texels texels;
    simd.sample(texture, fetch, lanes, texels);
    for (size_t i = 0; i < texels.size(); ++i) {
      simd.copy(warp.at<uint32_t>(step->results[i]), texels[i].data(), lanes);
    }
  });
  return step + 1;
}

const Step* run_texture_query(const Step* step, Warp& warp) {
  const ir::TextureProperty property = ir::TextureForm::of(step->immediate).property;
  for_each_texture(step, warp, [&](const Texture& texture, Mask lanes) {
    for_each_lane(lanes, [&](uint32_t lane) {
      warp.at<uint32_t>(step->results[0])[lane] =
          query(texture, property, warp.at<uint32_t>(step->operands[1])[lane]);
    });
  });
  return step + 1;
}

}  // namespace softwarp::engine::interpreter
