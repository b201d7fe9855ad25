#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstring>

#include "engine/interpreter/handlers.h"
#include "engine/interpreter/texture_objects.h"
#include "ir/lane_op.h"
#include "ir/texture.h"
#include "numerics/half.h"
#include "support/device_address.h"

namespace softwarp::engine::interpreter {
namespace {

using Data = std::array<uint64_t, 2>;

/// One lane's access to a surface.
struct SurfaceAccess {
  const Step* step;
  const Warp& warp;
  const Texture& surface;
  uint32_t lane;

  /// Where `bytes` bytes are, or null if the access is to do nothing.
  [[nodiscard]] std::byte* locate(int64_t bytes) const {
    const ir::TextureForm form = ir::TextureForm::of(step->immediate);
    const TextureLevel& level = surface.levels[0];
    const uint64_t position = warp.at<uint64_t>(step->operands[1])[lane];
    const uint32_t slice = warp.at<uint32_t>(step->operands[2])[lane];
    const int64_t texel_bytes = surface.format.bytes();
    const int64_t row_bytes = level.width * texel_bytes;
    const int64_t x = static_cast<int32_t>(position) * (form.formatted ? texel_bytes : 1);
    const int64_t y = static_cast<int32_t>(position >> 32);
    // A layer index is unsigned.
    const int64_t z =
        form.geometry == ir::Geometry::Volume ? int64_t{static_cast<int32_t>(slice)} : slice;

    if ((x & (bytes - 1)) != 0) {
      warp.fault(step, lane, Status::MisalignedAddress,
                 fmt::format("surface access of {} bytes at byte {} of a row is misaligned; x "
                             "counts bytes, not elements",
                             bytes, x));
    }
    const int64_t last = (row_bytes & -bytes) - bytes;
    const int64_t near_x = std::min(std::max<int64_t>(x, 0), last);
    const int64_t near_y = std::clamp<int64_t>(y, 0, level.height - 1);
    const int64_t near_z = std::clamp<int64_t>(z, 0, level.slices - 1);
    if (last < 0 || near_x != x || near_y != y || near_z != z) {
      if (form.boundary == ir::Boundary::Zero) return nullptr;
      if (form.boundary == ir::Boundary::Trap || last < 0) {
        warp.fault(step, lane, Status::IllegalAddress,
                   fmt::format("access of {} bytes at ({}, {}, {}) is outside the surface of {} "
                               "bytes x {} x {}",
                               bytes, x, y, z, row_bytes, level.height, level.slices));
      }
    }
    return host_pointer<std::byte>(level.address) + (near_z * level.height + near_y) * level.pitch +
           near_x;
  }

  [[nodiscard]] uint64_t data(size_t half) const {
    return warp.at<uint64_t>(step->operands[3 + half])[lane];
  }
};

template <class Body>
void for_each_access(const Step* step, const Warp& warp, Body body) {
  for_each_texture(step, warp, [&](const Texture& surface, Mask lanes) {
    for_each_lane(lanes, [&](uint32_t lane) { body(SurfaceAccess{step, warp, surface, lane}); });
  });
}

/// Integers saturate.
uint32_t narrow(TexelFormat format, uint32_t value) {
  const int64_t high = format.largest();
  switch (format.kind) {
    case ChannelKind::Unsigned: return static_cast<uint32_t>(std::min<int64_t>(value, high));
    case ChannelKind::Signed:
      return static_cast<uint32_t>(
          std::clamp<int64_t>(static_cast<int32_t>(value), -high - 1, high));
    case ChannelKind::Float: break;
  }
  return format.channel_bytes == 2 ? numerics::float_to_f16(std::bit_cast<float>(value)) : value;
}

void write_texel(TexelFormat format, const std::array<uint32_t, 4>& channels, std::byte* texel) {
  for (size_t i = 0; i < format.channels; ++i) {
    const uint32_t bits = narrow(format, channels[i]);
    std::memcpy(texel + i * format.channel_bytes, &bits, format.channel_bytes);
  }
}

template <class T>
void reduce(const SurfaceAccess& access, ir::Op op) {
  std::byte* host = access.locate(sizeof(T));
  if (host == nullptr) return;
  if (reinterpret_cast<uintptr_t>(host) % sizeof(T) != 0) {
    access.warp.fault(access.step, access.lane, Status::MisalignedAddress,
                      fmt::format("a reduction of {0} bytes needs a surface whose rows are a "
                                  "multiple of {0} bytes",
                                  sizeof(T)));
  }
  // A formatted reduction takes its signedness from the surface.
  if (ir::TextureForm::of(access.step->immediate).formatted &&
      access.surface.format.kind == ChannelKind::Signed) {
    if (op == ir::Op::MinU) op = ir::Op::MinS;
    if (op == ir::Op::MaxU) op = ir::Op::MaxS;
  }
  const ir::Evaluator combine =
      ir::lane_op_info(op, sizeof(T) == 8 ? ir::Type::B64 : ir::Type::B32).evaluate;
  const auto value = static_cast<T>(access.data(0));
  const std::atomic_ref cell(*reinterpret_cast<T*>(host));
  T old = cell.load();
  while (!cell.compare_exchange_weak(old, static_cast<T>(combine(old, value, 0)))) {
  }
}

}  // namespace

const Step* run_surface_load(const Step* step, Warp& warp) {
  const uint8_t bytes = warp.block.code.instruction(step).element_bytes;
  for_each_access(step, warp, [&](const SurfaceAccess& access) {
    Data data{};
    if (const std::byte* host = access.locate(bytes)) std::memcpy(data.data(), host, bytes);
    for (size_t i = 0; i < data.size(); ++i) {
      warp.at<uint64_t>(step->results[i])[access.lane] = data[i];
    }
  });
  return step + 1;
}

const Step* run_surface_store(const Step* step, Warp& warp) {
  const uint8_t bytes = warp.block.code.instruction(step).element_bytes;
  const bool formatted = ir::TextureForm::of(step->immediate).formatted;
  for_each_access(step, warp, [&](const SurfaceAccess& access) {
    std::byte* host = access.locate(formatted ? access.surface.format.bytes() : bytes);
    if (host == nullptr) return;
    const Data data{access.data(0), access.data(1)};
    if (formatted) {
      write_texel(access.surface.format, std::bit_cast<std::array<uint32_t, 4>>(data), host);
    } else {
      std::memcpy(host, data.data(), bytes);
    }
  });
  ++warp.block.changes;
  return step + 1;
}

const Step* run_surface_reduce(const Step* step, Warp& warp) {
  const ir::Instruction& reduction = warp.block.code.instruction(step);
  const auto update = reduction.element_bytes == 8 ? &reduce<uint64_t> : &reduce<uint32_t>;
  for_each_access(step, warp,
                  [&](const SurfaceAccess& access) { update(access, reduction.combine); });
  ++warp.block.changes;
  return step + 1;
}

}  // namespace softwarp::engine::interpreter
