#include "api/arguments/handles.h"
#include "api/runtime/declarations.h"
#include "device/modules/registry.h"

// The calls that nvcc emits in a program's static constructors and destructors
// (crt/host_runtime.h). A forked child can run no kernels and may have inherited held locks, so
// there they do nothing.
namespace softwarp::api::runtime {
namespace {

device::Registry& registry() { return device::global<device::Registry>(); }

}  // namespace

void** __cudaRegisterFatBinary(void* wrapper) {
  return device::forked() ? nullptr : registry().add_binary(wrapper);
}

// Loading is lazy, so there is nothing to do when a binary's registration is complete.
void __cudaRegisterFatBinaryEnd(void** /*binary*/) {}

void __cudaUnregisterFatBinary(void** binary) {
  if (!device::forked()) registry().remove_binary(binary);
}

void __cudaRegisterFunction(void** binary, const char* stub, char* /*device_function*/,
                            const char* name, int /*thread_limit*/, uint3* /*thread*/,
                            uint3* /*block*/, dim3* /*block_extent*/, dim3* /*grid_extent*/,
                            int* /*warp_size*/) {
  if (!device::forked()) registry().add_kernel(binary, stub, name);
}

void __cudaRegisterVar(void** binary, char* shadow, char* /*device_address*/, const char* name,
                       int /*external*/, size_t size, int /*constant*/, int /*global*/) {
  if (!device::forked()) registry().add_variable(binary, shadow, name, size);
}

void __cudaRegisterManagedVar(void** binary, void** pointer, char* /*device_address*/,
                              const char* name, int /*external*/, size_t size, int /*constant*/,
                              int /*global*/) {
  if (!device::forked()) registry().add_managed(binary, pointer, name, size);
}

// Host code calls this before it first touches a managed variable.
char __cudaInitModule(void** binary) {
  device::Context& context = runtime_context();
  registry().bind_managed(binary, context);
  return 1;
}

}  // namespace softwarp::api::runtime
