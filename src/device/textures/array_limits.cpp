#include "device/textures/array_limits.h"

namespace softwarp::device {

ArrayLimits array_limits(const machine::Profile& profile) {
  if (profile.major >= 6) return {};
  return {.texture_1d = {65536, 0, 0},
          .surface_1d = {16384, 0, 0},
          .texture_2d = {65536, 65536, 0},
          .gather = {16384, 16384, 0},
          .texture_3d = {4096, 4096, 4096},
          .texture_3d_alternate = {2048, 2048, 16384},
          .layered = {16384, 16384, 2048},
          .cubemap = {16384, 16384, 2046},
          .mipmapped = {16384, 16384, 0},
          .linear = {1U << 27, 0, 0},
          .pitched = {65536, 65536, 0},
          .pitch_bytes = 1048544};
}

}  // namespace softwarp::device
