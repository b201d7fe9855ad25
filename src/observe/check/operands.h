#pragma once

#include <memory>
#include <span>
#include <vector>

#include "device/memory/range_set.h"
#include "device/streams/work.h"
#include "engine/shadow/access_history.h"
#include "observe/check/findings_log.h"
#include "observe/check/memory_map.h"

namespace softwarp::observe {

/// The memory that work other than a kernel uses.
[[nodiscard]] std::vector<device::Operand> operands_of(const device::Work& work);

/// From an operand's lowest byte to just past its highest. Empty if it has no elements.
[[nodiscard]] device::Range span_of(const device::Operand& operand);

/// Checks the operands of a copy, a library call or a bridged operator as a kernel's accesses are
/// checked: for their bounds, for being initialised, and for races. It takes time by the page, and
/// for a strided operand by the row.
class OperandChecker {
 public:
  OperandChecker(MemoryMap& memory, engine::AccessHistory& history, FindingsLog& log,
                 const std::shared_ptr<engine::Operation>& operation);

  void check(std::span<const device::Operand> operands);

 private:
  /// The live block that holds the operand. If there is none that it should have, reports that.
  std::optional<TrackedAllocation> locate(const device::Operand& operand);
  void check_written(const device::Operand& operand, const TrackedAllocation& block, bool wholly);
  void copy_written(const device::Operand& source, const TrackedAllocation& from,
                    const device::Operand& target, const std::optional<TrackedAllocation>& to);
  void record(const device::Operand& operand, engine::AccessKind kind);
  void report(const char* kind, const device::Operand& operand, const char* problem,
              uint64_t address);

  MemoryMap& memory_;
  FindingsLog& log_;
  const engine::Operation& operation_;
  engine::AccessHistory::Recorder recorder_;
};

}  // namespace softwarp::observe
