#include "observe/check/kernel_inspector.h"

#include <fmt/core.h>

#include <algorithm>

#include "observe/check/race_findings.h"
#include "support/environment.h"
#include "support/message.h"

namespace softwarp::observe {

void KernelInspector::read_settings() {
  deadlock_timeout_ns_ = static_cast<uint64_t>(env::kDeadlockTimeout.get() * 1e9);
}

engine::ExactRegion KernelInspector::find_exactly(uint64_t address, const engine::Region& reachable,
                                                  const engine::Operation& kernel) {
  const auto block = memory_.closest(address, kernel.time);
  const auto allocation = memory_.allocations.find(reachable.begin);
  // Registered, mapped and imported memory is exact as it is.
  if ((!block || !block->is_tensor) && (!allocation || allocation->freed_at))
    return {reachable.begin, reachable.end};
  if (!block || !block->holds(address) || block->has_tensors || block->is_freed_for(kernel.time))
    return {};
  return {block->address, block->address + block->size, block->written, block->is_tensor,
          allocation && allocation->is_heap};
}

bool KernelInspector::was_freed(uint64_t address, const engine::Operation& kernel) {
  const auto block = memory_.closest(address, kernel.time);
  return block && block->holds(address) && block->is_freed_for(kernel.time);
}

void KernelInspector::used(uint64_t address, const std::string& source,
                           const engine::Operation& kernel) {
  if (const auto block = memory_.allocations.find(address))
    report_misuse(findings_, memory_, *block, kernel, &source, address);
}

void KernelInspector::heap_allocated(uint64_t address, uint64_t size,
                                     const engine::ThreadLocation& location) {
  memory_.allocations.update(address, [](TrackedAllocation& each) { each.is_heap = true; });
  memory_.heap.add({.address = address,
                    .size = std::max<uint64_t>(size, 1),
                    .kind = "the device's heap",
                    .made_by = fmt::format("{} at {}", demangle(location.kernel), location.source),
                    .written = std::make_shared<engine::WrittenBytes>(size)});
}

void KernelInspector::found(const engine::Finding& finding, uint64_t count,
                            const engine::Operation& kernel) {
  const engine::ThreadLocation& location = finding.location;
  if (finding.kind == "use-after-free") {
    const auto block = memory_.allocations.find(finding.address);
    if (block &&
        report_misuse(findings_, memory_, *block, kernel, &location.source, finding.address))
      return;
  }
  findings_.add(
      fmt::format("{} {} {}", finding.kind, location.kernel, location.source), count, [&] {
        Finding made = finding_in(kernel, std::string(finding.kind), finding.message);
        made.source = location.source;
        made.block = text_of(location.block);
        made.thread = text_of(location.thread);
        made.allocation = finding.variable;
        made.other = finding.other;
        made.missing = finding.missing;
        return memory_.locate(std::move(made), finding.address, kernel.time, finding.pointer);
      });
}

void KernelInspector::raced(engine::RaceSide latest, engine::RaceSide other, uint64_t address) {
  report_race(findings_, memory_, latest, other, address);
}

}  // namespace softwarp::observe
