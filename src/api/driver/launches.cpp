#include <array>
#include <cstring>
#include <vector>

#include "api/arguments/handles.h"
#include "api/arguments/kernels.h"
#include "api/driver/declarations.h"
#include "api/translation/execution/launches.h"

namespace softwarp::api::driver {
namespace {

constexpr size_t kMaxStagedBytes = 4096;  ///< The parameter limit of the legacy cuParamSet* API.

/// A CUkernel runs in the context of its stream.
CUresult launch_on(CUstream handle, CUfunction function, const device::LaunchRequest& request,
                   std::span<const CUlaunchAttribute> attributes = {}) {
  const auto stream = to_stream(handle);
  launch(to_function(function, &stream->context()), *stream, request, attributes);
  return CUDA_SUCCESS;
}

CUresult stage_argument(CUfunction handle, int offset, const void* value, size_t size) {
  const auto function = to_function(handle);
  require_non_null(value, "ptr");
  require(offset >= 0 && offset + size <= kMaxStagedBytes,
          "{} bytes at offset {} lie outside the {} bytes of parameters", size, offset,
          kMaxStagedBytes);
  std::vector<std::byte>& parameters = function->staged.parameters;
  parameters.resize(kMaxStagedBytes);
  std::memcpy(parameters.data() + offset, value, size);
  return CUDA_SUCCESS;
}

}  // namespace

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** arguments, void** extra) {
  return launch_on(
      stream, function,
      {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, arguments, extra});
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                   unsigned grid_z, unsigned block_x, unsigned block_y,
                                   unsigned block_z, unsigned shared_bytes, CUstream stream,
                                   void** arguments) {
  return launch_on(stream, function,
                   {.grid = {grid_x, grid_y, grid_z},
                    .block = {block_x, block_y, block_z},
                    .dynamic_shared_bytes = shared_bytes,
                    .arguments = arguments,
                    .cooperative = true});
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** arguments,
                          void** extra) {
  if (in(config, "config").numAttrs != 0) require_non_null(config->attrs, "config->attrs");
  return launch_on(config->hStream, function,
                   {{config->gridDimX, config->gridDimY, config->gridDimZ},
                    {config->blockDimX, config->blockDimY, config->blockDimZ},
                    config->sharedMemBytes,
                    arguments,
                    extra},
                   {config->attrs, config->numAttrs});
}

// Before CUDA 4.0 a launch was put together on the function, one call at a time.
CUresult cuFuncSetBlockShape(CUfunction handle, int x, int y, int z) {
  const auto function = to_function(handle);
  require(x > 0 && y > 0 && z > 0, "x, y and z must be positive, not {}, {} and {}", x, y, z);
  function->staged.block = {static_cast<uint32_t>(x), static_cast<uint32_t>(y),
                            static_cast<uint32_t>(z)};
  return CUDA_SUCCESS;
}

CUresult cuFuncSetSharedSize(CUfunction function, unsigned bytes) {
  to_function(function)->staged.dynamic_shared_bytes = bytes;
  return CUDA_SUCCESS;
}

CUresult cuParamSetSize(CUfunction handle, unsigned bytes) {
  const auto function = to_function(handle);
  require(bytes <= kMaxStagedBytes, "numbytes is {}; the limit is {}", bytes, kMaxStagedBytes);
  function->staged.parameter_bytes = bytes;
  return CUDA_SUCCESS;
}

CUresult cuParamSeti(CUfunction function, int offset, unsigned value) {
  return stage_argument(function, offset, &value, sizeof value);
}

CUresult cuParamSetf(CUfunction function, int offset, float value) {
  return stage_argument(function, offset, &value, sizeof value);
}

CUresult cuParamSetv(CUfunction function, int offset, void* value, unsigned size) {
  return stage_argument(function, offset, value, size);
}

CUresult cuLaunchGridAsync(CUfunction function, int width, int height, CUstream stream) {
  device::StagedLaunch staged = to_function(function)->staged;
  require(width > 0 && height > 0, "grid_width and grid_height must be positive, not {} and {}",
          width, height);
  staged.parameters.resize(staged.parameter_bytes);
  std::array<void*, 5> extra{CU_LAUNCH_PARAM_BUFFER_POINTER, staged.parameters.data(),
                             CU_LAUNCH_PARAM_BUFFER_SIZE, &staged.parameter_bytes,
                             CU_LAUNCH_PARAM_END};
  return launch_on(stream, function,
                   {.grid = {static_cast<uint32_t>(width), static_cast<uint32_t>(height), 1},
                    .block = staged.block,
                    .dynamic_shared_bytes = staged.dynamic_shared_bytes,
                    .extra = extra.data()});
}

CUresult cuLaunchGrid(CUfunction function, int width, int height) {
  return driver::cuLaunchGridAsync(function, width, height, nullptr);
}

CUresult cuLaunch(CUfunction function) { return driver::cuLaunchGrid(function, 1, 1); }

}  // namespace softwarp::api::driver
