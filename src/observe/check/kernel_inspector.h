#pragma once

#include <cstdint>

#include "engine/launch/inspector.h"
#include "observe/check/findings_log.h"
#include "observe/check/memory_map.h"

namespace softwarp::observe {

/// Answers instrumented kernels' questions about memory, and takes their findings.
class KernelInspector final : public engine::Inspector {
 public:
  KernelInspector(MemoryMap& memory, FindingsLog& findings)
      : memory_(memory), findings_(findings) {}
  /// Throws Error for an invalid one.
  void read_settings();

  engine::ExactRegion find_exactly(uint64_t address, const engine::Region& reachable,
                                   const engine::Operation& kernel) override;
  bool was_freed(uint64_t address, const engine::Operation& kernel) override;
  void used(uint64_t address, const std::string& source, const engine::Operation& kernel) override;
  void heap_allocated(uint64_t address, uint64_t size,
                      const engine::ThreadLocation& location) override;
  void heap_freed(uint64_t address) override { memory_.heap.free(address, {}); }
  void found(const engine::Finding& finding, uint64_t count,
             const engine::Operation& kernel) override;
  engine::AccessHistory& history() override { return history_; }
  void raced(engine::RaceSide latest, engine::RaceSide other, uint64_t address) override;
  [[nodiscard]] uint64_t deadlock_timeout_ns() const override { return deadlock_timeout_ns_; }

 private:
  MemoryMap& memory_;
  FindingsLog& findings_;
  engine::AccessHistory history_;
  uint64_t deadlock_timeout_ns_ = 0;
};

}  // namespace softwarp::observe
