#include "device/graphs/capture_hooks.h"

#include "device/graphs/capture.h"
#include "device/memory/process_memory.h"
#include "device/process.h"

namespace softwarp::device {

uint64_t capture_allocation(Stream& stream, int device, uint64_t size) {
  const GraphMemory::Block block = Process::get().memory().graphs().create(device, size);
  capture(stream, MemoryAllocate{block});
  return block->address;
}

void capture_free(Stream& stream, uint64_t address) {
  const GraphMemory::Block block = Process::get().memory().graphs().find(address);
  if (!block) {
    throw Error(Status::InvalidValue, "a graph cannot free {:#x}, which no graph allocated",
                address);
  }
  capture(stream, MemoryFree{block});
}

bool free_graph_allocation(uint64_t address) {
  GraphMemory& memory = Process::get().memory().graphs();
  const GraphMemory::Block block = memory.find(address);
  if (!block) return false;
  if (!memory.set_live(block, false)) throw Error(Status::InvalidValue);
  return true;
}

}  // namespace softwarp::device
