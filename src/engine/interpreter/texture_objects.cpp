#include "engine/interpreter/texture_objects.h"

#include <algorithm>
#include <utility>

#include "ir/texture.h"

namespace softwarp::engine::interpreter {
namespace {

constexpr size_t kMaxCachedTextures = 32;

bool accessible(const Grid& grid, const Texture& texture) {
  return std::ranges::all_of(texture.levels, [&](const TextureLevel& level) {
    const uint64_t rows = uint64_t{level.height} * level.slices;
    const uint64_t bytes =
        (rows - 1) * level.pitch + uint64_t{level.width} * texture.format.bytes();
    const Region region = grid.find_region(level.address);
    return level.address + bytes <= region.end && (region.writable || !texture.surface);
  });
}

}  // namespace

const Texture& texture_of(const Step* step, const Warp& warp, uint32_t lane) {
  const uint64_t handle = warp.at<uint64_t>(step->operands[0])[lane];
  const bool surface = ir::TextureForm::of(step->immediate).surface;
  auto& known = warp.block.textures;
  for (const auto& [key, texture] : known) {
    if (key == handle && texture->surface == surface) return *texture;
  }

  auto texture = warp.block.grid.environment.find_texture(handle);
  const char* kind = surface ? "surface" : "texture";
  if (!texture || texture->surface != surface) {
    warp.fault(step, lane, Status::IllegalAddress,
               fmt::format("{:#x} is not a live {} object of this context", handle, kind));
  }
  if (!accessible(warp.block.grid, *texture)) {
    warp.fault(step, lane, Status::IllegalAddress,
               fmt::format("the memory of {} object {:#x} has been freed, or is out of this "
                           "device's reach",
                           kind, handle));
  }
  if (known.size() == kMaxCachedTextures) known.erase(known.begin());
  return *known.emplace_back(handle, std::move(texture)).second;
}

}  // namespace softwarp::engine::interpreter
