#pragma once

// CUmemAllocationHandleType: how pools and physical memory may be exported.
namespace softwarp::api {

/// Throws unless `type` is CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR.
void require_descriptor_type(unsigned type);

/// Whether these requested handle types ask for a descriptor. Throws for any other type.
[[nodiscard]] bool asks_for_descriptor(unsigned types);

}  // namespace softwarp::api
