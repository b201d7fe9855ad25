#include "api/common/handles.h"
#include "api/common/kernels.h"
#include "api/driver/declarations.h"

namespace softwarp::api::driver {
namespace {

/// A CUkernel runs in the context of its stream.
CUresult launch_on(CUstream handle, CUfunction function, const device::LaunchRequest& request,
                   std::span<const CUlaunchAttribute> attributes = {}) {
  const auto stream = to_stream(handle);
  launch(to_function(function, &stream->context()), *stream, request, attributes);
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
  require(in(config).numAttrs == 0 || config->attrs != nullptr);
  return launch_on(config->hStream, function,
                   {{config->gridDimX, config->gridDimY, config->gridDimZ},
                    {config->blockDimX, config->blockDimY, config->blockDimZ},
                    config->sharedMemBytes,
                    arguments,
                    extra},
                   {config->attrs, config->numAttrs});
}

}  // namespace softwarp::api::driver
