#pragma once

#include <driver_types.h>

#include <cstddef>

#include "api/translation/memory/copies.h"

// Copies to and from a __device__, __constant__ or __managed__ variable of the current context.
namespace softwarp::api::runtime {

[[nodiscard]] CheckedCopy copy_to_symbol(const void* symbol, const void* source, size_t size,
                                         size_t offset, cudaMemcpyKind kind);
[[nodiscard]] CheckedCopy copy_from_symbol(void* destination, const void* symbol, size_t size,
                                           size_t offset, cudaMemcpyKind kind);

}  // namespace softwarp::api::runtime
