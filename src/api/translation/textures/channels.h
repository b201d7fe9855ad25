#pragma once

#include <cuda.h>
#include <driver_types.h>

// Between the runtime's channel descriptions and the driver's formats.
namespace softwarp::api {

struct ElementFormat {
  CUarray_format format;
  unsigned channels;  ///< 1, 2 or 4, all of one width.
};

[[nodiscard]] ElementFormat to_element_format(const cudaChannelFormatDesc& channels);
/// For a format that device::array_element_bytes() accepts.
[[nodiscard]] cudaChannelFormatDesc to_channels(ElementFormat element);

}  // namespace softwarp::api
