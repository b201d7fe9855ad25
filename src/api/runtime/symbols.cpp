#include "api/runtime/symbols.h"

#include "api/arguments/handles.h"
#include "api/runtime/declarations.h"
#include "api/translation/memory/copy_calls.h"
#include "device/modules/registry.h"

namespace softwarp::api::runtime {
namespace {

device::Variable to_variable(const void* symbol) {
  device::Context& context = runtime_context();
  return device::global<device::Registry>().variable(symbol, context);
}

/// `with_host` is the one kind, besides device-to-device and default, that fits the direction.
void* locate(const void* symbol, size_t size, size_t offset, cudaMemcpyKind kind,
             cudaMemcpyKind with_host) {
  const device::Variable variable = to_variable(symbol);
  if (offset > variable.size || size > variable.size - offset) {
    throw Error(Status::InvalidValue, "{} bytes at offset {} overrun a variable of {} bytes", size,
                offset, variable.size);
  }
  if (kind != with_host && kind != cudaMemcpyDeviceToDevice && kind != cudaMemcpyDefault) {
    throw Error(Status::InvalidMemcpyDirection, "invalid kind {} for a copy {} a symbol",
                static_cast<int>(kind), with_host == cudaMemcpyHostToDevice ? "to" : "from");
  }
  return device::to_pointer(variable.address + offset);
}

}  // namespace

CheckedCopy copy_to_symbol(const void* symbol, const void* source, size_t size, size_t offset,
                           cudaMemcpyKind kind) {
  return linear_copy(locate(symbol, size, offset, kind, cudaMemcpyHostToDevice), source, size,
                     kind);
}

CheckedCopy copy_from_symbol(void* destination, const void* symbol, size_t size, size_t offset,
                             cudaMemcpyKind kind) {
  return linear_copy(destination, locate(symbol, size, offset, kind, cudaMemcpyDeviceToHost), size,
                     kind);
}

cudaError_t cudaGetSymbolAddress(void** address, const void* symbol) {
  out(address, "devPtr") = device::to_pointer(to_variable(symbol).address);
  return cudaSuccess;
}

cudaError_t cudaGetSymbolSize(size_t* size, const void* symbol) {
  out(size, "size") = to_variable(symbol).size;
  return cudaSuccess;
}

cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* source, size_t size, size_t offset,
                               cudaMemcpyKind kind) {
  copy_sync(runtime_context(), copy_to_symbol(symbol, source, size, offset, kind));
  return cudaSuccess;
}

cudaError_t cudaMemcpyFromSymbol(void* destination, const void* symbol, size_t size, size_t offset,
                                 cudaMemcpyKind kind) {
  copy_sync(runtime_context(), copy_from_symbol(destination, symbol, size, offset, kind));
  return cudaSuccess;
}

cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* source, size_t size,
                                    size_t offset, cudaMemcpyKind kind, cudaStream_t stream) {
  copy_async(runtime_context(), stream, copy_to_symbol(symbol, source, size, offset, kind));
  return cudaSuccess;
}

cudaError_t cudaMemcpyFromSymbolAsync(void* destination, const void* symbol, size_t size,
                                      size_t offset, cudaMemcpyKind kind, cudaStream_t stream) {
  copy_async(runtime_context(), stream, copy_from_symbol(destination, symbol, size, offset, kind));
  return cudaSuccess;
}

}  // namespace softwarp::api::runtime
