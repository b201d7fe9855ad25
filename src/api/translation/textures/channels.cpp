#include "api/translation/textures/channels.h"

#include <algorithm>
#include <array>

#include "support/error.h"

namespace softwarp::api {
namespace {

struct Format {
  CUarray_format format;
  cudaChannelFormatKind kind;
  int bits;
};

constexpr std::array<Format, 8> kFormats{{
    {CU_AD_FORMAT_UNSIGNED_INT8, cudaChannelFormatKindUnsigned, 8},
    {CU_AD_FORMAT_UNSIGNED_INT16, cudaChannelFormatKindUnsigned, 16},
    {CU_AD_FORMAT_UNSIGNED_INT32, cudaChannelFormatKindUnsigned, 32},
    {CU_AD_FORMAT_SIGNED_INT8, cudaChannelFormatKindSigned, 8},
    {CU_AD_FORMAT_SIGNED_INT16, cudaChannelFormatKindSigned, 16},
    {CU_AD_FORMAT_SIGNED_INT32, cudaChannelFormatKindSigned, 32},
    {CU_AD_FORMAT_HALF, cudaChannelFormatKindFloat, 16},
    {CU_AD_FORMAT_FLOAT, cudaChannelFormatKindFloat, 32},
}};

}  // namespace

ElementFormat to_element_format(const cudaChannelFormatDesc& channels) {
  if (channels.f > cudaChannelFormatKindNone) {
    throw Error(Status::NotSupported,
                "channel format kind {} is unsupported; use signed, unsigned or float",
                static_cast<int>(channels.f));
  }
  const auto [x, y, z, w, kind] = channels;
  const bool regular = z == w && ((z == 0 && (y == 0 || y == x)) || (z == x && y == x));
  for (const Format& each : kFormats) {
    if (regular && each.kind == kind && each.bits == x) {
      return {each.format, static_cast<unsigned>((x + y + z + w) / x)};
    }
  }
  throw Error(Status::InvalidChannelDescriptor,
              "invalid channel format of kind {} with {}, {}, {} and {} bits; it needs 1, 2 or 4 "
              "equal channels of 8, 16 or 32 bits (16 or 32 for floats)",
              static_cast<int>(kind), x, y, z, w);
}

cudaChannelFormatDesc to_channels(ElementFormat element) {
  const Format& format = *std::ranges::find(kFormats, element.format, &Format::format);
  const auto bits = [&](unsigned channel) { return channel < element.channels ? format.bits : 0; };
  return {bits(0), bits(1), bits(2), bits(3), format.kind};
}

}  // namespace softwarp::api
