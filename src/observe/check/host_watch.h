#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "device/memory/range_set.h"
#include "engine/shadow/operation.h"

namespace softwarp::observe {

/// Protects the program's view of pinned and managed pages from when work that uses them is queued
/// until the host has waited for it, so that the host's first access to each page faults. The work
/// itself goes through another mapping. Thread-safe.
class HostWatch {
 public:
  /// If the work only reads the bytes, the host may too.
  void watch(device::Range bytes, bool writes, const engine::Operation& work);
  /// Ends the watches of all work in the host's clock.
  void synchronize();
  /// Lets the access that has faulted go ahead. `block` is its allocation.
  void allow(uint64_t address, bool writes, device::Range block);
  void forget(device::Range block);
  /// For a forked child, which cannot use CUDA.
  void open_all();

 private:
  struct Watch {
    device::Range pages;
    bool writes;
    uint32_t timeline;
    uint64_t time;
  };

  template <class Ends>
  void remove(const Ends& ends);
  void protect(device::Range pages, bool of_writers) const;

  std::mutex mutex_;
  std::vector<Watch> watches_;
};

}  // namespace softwarp::observe
