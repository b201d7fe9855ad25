#pragma once

#include <cstdint>

// What the memory calls need to know of stream capture and of graph allocations.
namespace softwarp::device {

class Stream;

/// For calls such as cudaMalloc and cudaFree, which a graph would not replay. If a capture under
/// way forbids them on this thread, invalidates it and throws Error(StreamCaptureUnsupported).
void refuse_if_unsafe_during_capture();

/// cudaMallocAsync on a capturing stream: adds an allocation node, and returns its address.
[[nodiscard]] uint64_t capture_allocation(Stream& stream, int device, uint64_t size);
/// cudaFreeAsync on a capturing stream: adds a free node.
void capture_free(Stream& stream, uint64_t address);

/// cudaFree or cudaFreeAsync outside capture. False if no allocation node has this address; else
/// frees what a launch of its graph allocated, or throws Error(InvalidValue) if nothing is.
[[nodiscard]] bool free_graph_allocation(uint64_t address);

}  // namespace softwarp::device
