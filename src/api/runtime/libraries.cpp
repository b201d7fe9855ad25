#include "api/runtime/declarations.h"
#include "api/runtime/via_driver.h"

namespace softwarp::api::runtime {

cudaError_t cudaLibraryLoadData(cudaLibrary_t* library, const void* image,
                                cudaJitOption* jit_options, void** jit_values, unsigned jit_count,
                                cudaLibraryOption* options, void** values, unsigned count) {
  return via_driver(driver::cuLibraryLoadData, library, image, jit_options, jit_values, jit_count,
                    options, values, count);
}

cudaError_t cudaLibraryLoadFromFile(cudaLibrary_t* library, const char* path,
                                    cudaJitOption* jit_options, void** jit_values,
                                    unsigned jit_count, cudaLibraryOption* options, void** values,
                                    unsigned count) {
  return via_driver(driver::cuLibraryLoadFromFile, library, path, jit_options, jit_values,
                    jit_count, options, values, count);
}

cudaError_t cudaLibraryUnload(cudaLibrary_t library) {
  return via_driver(driver::cuLibraryUnload, library);
}

cudaError_t cudaLibraryGetKernel(cudaKernel_t* kernel, cudaLibrary_t library, const char* name) {
  return via_driver(driver::cuLibraryGetKernel, kernel, library, name);
}

cudaError_t cudaLibraryGetKernelCount(unsigned* count, cudaLibrary_t library) {
  return via_driver(driver::cuLibraryGetKernelCount, count, library);
}

cudaError_t cudaLibraryEnumerateKernels(cudaKernel_t* kernels, unsigned count,
                                        cudaLibrary_t library) {
  return via_driver(driver::cuLibraryEnumerateKernels, kernels, count, library);
}

cudaError_t cudaLibraryGetGlobal(void** address, size_t* size, cudaLibrary_t library,
                                 const char* name) {
  return via_context(driver::cuLibraryGetGlobal, address, size, library, name);
}

cudaError_t cudaLibraryGetManaged(void** address, size_t* size, cudaLibrary_t library,
                                  const char* name) {
  return via_context(driver::cuLibraryGetManaged, address, size, library, name);
}

}  // namespace softwarp::api::runtime
