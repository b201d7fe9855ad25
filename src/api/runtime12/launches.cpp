#include "api/arguments/handles.h"
#include "api/runtime12/declarations.h"
#include "device/contexts/thread_state.h"
#include "device/modules/launch_limits.h"

// CUDA 12's runtime has a code of its own for a grid or block beyond the card's limits. CUDA 13's
// returns the driver's.
namespace softwarp::api::runtime12 {
namespace {

template <class Launch>
cudaError_t with_configuration_error(dim3 grid, dim3 block, Launch launch) {
  try {
    return launch();
  } catch (const Error& error) {
    if (error.status() != Status::InvalidValue ||
        device::within_limits(device::current_device().profile(), {grid.x, grid.y, grid.z},
                              {block.x, block.y, block.z})) {
      throw;
    }
    throw Error(Status::InvalidConfiguration, "{}", error.message());
  }
}

}  // namespace

cudaError_t cudaLaunchKernel(const void* symbol, dim3 grid, dim3 block, void** arguments,
                             size_t shared_bytes, cudaStream_t stream) {
  return with_configuration_error(grid, block, [&] {
    return runtime::cudaLaunchKernel(symbol, grid, block, arguments, shared_bytes, stream);
  });
}

cudaError_t cudaLaunchCooperativeKernel(const void* symbol, dim3 grid, dim3 block, void** arguments,
                                        size_t shared_bytes, cudaStream_t stream) {
  return with_configuration_error(grid, block, [&] {
    return runtime::cudaLaunchCooperativeKernel(symbol, grid, block, arguments, shared_bytes,
                                                stream);
  });
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* symbol,
                                void** arguments) {
  require_non_null(config, "config");
  return with_configuration_error(config->gridDim, config->blockDim, [&] {
    return runtime::cudaLaunchKernelExC(config, symbol, arguments);
  });
}

cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void** arguments,
                               size_t shared_bytes, cudaStream_t stream) {
  return runtime12::cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}

}  // namespace softwarp::api::runtime12
