#include "observe/check/checker.h"

#include <unistd.h>

#include <atomic>
#include <map>

#include "device/base/checked_run.h"
#include "device/base/listener.h"
#include "device/contexts/context.h"
#include "device/contexts/process.h"
#include "device/streams/finished_work.h"
#include "observe/check/allocations.h"
#include "observe/check/findings_log.h"
#include "observe/check/host_guard.h"
#include "observe/report/format.h"
#include "support/environment.h"
#include "support/message.h"

namespace softwarp::observe {
namespace {

using device::Allocation;
using device::MemoryKind;
using device::Origin;

/// A finding names an allocation that is at most this far from the address.
constexpr uint64_t kNear = 1 << 20;

std::string text_of(Dim3 place) { return fmt::format("({},{},{})", place.x, place.y, place.z); }

const char* kind_of(const Allocation& allocation) {
  if (allocation.origin == Origin::Internal) return "a variable or heap";
  if (allocation.kind == MemoryKind::Managed) return "managed memory";
  return allocation.on_host() ? "pinned memory" : "device memory";
}

/// Calls visit(offset in the first box, offset in the second, bytes) for each run without gaps.
template <class Visit>
void for_each_row(const device::Placement& first, const device::Placement& second,
                  const device::Extent& extent, Visit visit) {
  if (first.span(extent) == extent.bytes() && second.span(extent) == extent.bytes()) {
    return visit(0, 0, extent.bytes());
  }
  for (uint64_t z = 0; z < extent.depth; ++z) {
    for (uint64_t y = 0; y < extent.height; ++y) {
      visit(z * first.slice_pitch + y * first.pitch, z * second.slice_pitch + y * second.pitch,
            extent.width);
    }
  }
}

class Checker final : public device::Listener, public engine::Inspector {
 public:
  void start() {
    report_host_accesses_with([](const HostAccess& access) {
      device::global<Checker>().report_host_access(access.address, access.site);
    });
  }

  void started(const machine::Machine& /*machine*/) override {
    owner_ = getpid();
    deadlock_timeout_ns_ = static_cast<uint64_t>(env::kDeadlockTimeout.get() * 1e9);
  }

  void bridge_started() override {
    bridged_ = true;
    note(
        "--check sees only the program's own kernels under the PyTorch bridge, and does not look "
        "for uninitialised memory or leaks");
  }

  void allocated(const Allocation& allocation) override {
    const bool on_device = allocation.kind == MemoryKind::Device;
    const bool user_owned =
        allocation.origin == Origin::Program || allocation.origin == Origin::Pool;
    const bool tracks_writes = on_device && user_owned && !bridged_;
    allocations_.add({.address = allocation.address,
                      .size = allocation.size,
                      .kind = kind_of(allocation),
                      .may_leak = user_owned && !bridged_,
                      .made_at = CallSite::here(),
                      .written = tracks_writes
                                     ? std::make_shared<engine::WrittenBytes>(allocation.size)
                                     : nullptr});
  }

  void freed(const Allocation& allocation) override {
    allocations_.free(allocation.address, CallSite::here());
  }

  void handed_out(uint64_t address, uint64_t bytes) override {
    if (const auto [written, offset] = shadow_at(address); written) written->add(offset, bytes);
  }

  [[nodiscard]] bool times_work() const override { return true; }

  void ran(const device::Context& /*context*/, const device::FinishedWork& done) override {
    if (const auto* copy = std::get_if<device::Copy>(&done.work)) track_copy(*copy);
    if (const auto* fill = std::get_if<device::Fill>(&done.work)) {
      track_copy({fill->destination,
                  {0, fill->extent.width, fill->extent.width * fill->extent.height},
                  fill->extent});
    }
    if (const auto* words = std::get_if<device::StreamMemOps>(&done.work)) {
      for (const CUstreamBatchMemOpParams& step : words->operations) {
        if (step.operation == CU_STREAM_MEM_OP_WRITE_VALUE_32)
          handed_out(step.writeValue.address, 4);
        if (step.operation == CU_STREAM_MEM_OP_WRITE_VALUE_64)
          handed_out(step.writeValue.address, 8);
      }
    }
    engine::note_progress();
  }

  engine::ExactRegion find_exactly(uint64_t address, const engine::Region& reachable) override {
    auto found = allocations_.find(reachable.begin);
    // Registered, mapped and imported memory is exact as it is.
    if (!found || found->freed_at) return {reachable.begin, reachable.end};
    if (found->is_heap) found = heap_.find(address);
    if (!found || found->freed_at || !found->holds(address)) return {};
    return {found->address, found->address + found->size, found->written};
  }

  bool was_freed(uint64_t address) override {
    const auto found = closest(address);
    return found && found->freed_at && found->holds(address);
  }

  void heap_allocated(uint64_t address, uint64_t size,
                      const engine::ThreadLocation& location) override {
    allocations_.mark_as_heap(address);
    heap_.add({.address = address,
               .size = std::max<uint64_t>(size, 1),
               .kind = "the device's heap",
               .made_by = fmt::format("{} at {}", demangle(location.kernel), location.source),
               .written = std::make_shared<engine::WrittenBytes>(size)});
  }

  void heap_freed(uint64_t address) override { heap_.free(address, {}); }

  void found(const engine::Finding& finding, uint64_t count) override {
    const engine::ThreadLocation& location = finding.location;
    findings_.add(fmt::format("{} {} {}", finding.kind, location.kernel, location.source), count,
                  [&] {
                    return at(finding.address, {.kind = std::string(finding.kind),
                                                .message = finding.message,
                                                .kernel = demangle(location.kernel),
                                                .source = location.source,
                                                .block = text_of(location.block),
                                                .thread = text_of(location.thread),
                                                .allocation = finding.variable});
                  });
  }

  [[nodiscard]] uint64_t deadlock_timeout_ns() const override { return deadlock_timeout_ns_; }

  void report_leaks() {
    if (owner_ != getpid()) return;
    std::map<CallSite, std::vector<TrackedAllocation>> by_site;
    for (TrackedAllocation& leak : allocations_.leaks())
      by_site[leak.made_at].push_back(std::move(leak));
    for (const auto& [site, leaks] : by_site) {
      uint64_t bytes = 0;
      for (const TrackedAllocation& leak : leaks) bytes += leak.size;
      Finding finding{.kind = "leak",
                      .severity = "warning",
                      .message = fmt::format("{} in {} never freed", bytes_text(bytes),
                                             pluralize(leaks.size(), "allocation")),
                      .allocation = leaks.front().kind,
                      .allocated_at = site.text()};
      findings_.add("leak " + finding.allocated_at, leaks.size(), [&] { return finding; });
    }
  }

 private:
  /// An allocation's shadow memory, which records the bytes that have been written.
  struct Shadow {
    std::shared_ptr<engine::WrittenBytes> written;
    uint64_t offset = 0;
  };

  [[nodiscard]] std::optional<TrackedAllocation> closest(uint64_t address) const {
    const auto found = allocations_.find(address, kNear);
    return found && found->is_heap && !found->freed_at ? heap_.find(address, kNear) : found;
  }

  [[nodiscard]] Shadow shadow_at(uint64_t address) const {
    const auto found = closest(address);
    return found && found->holds(address) ? Shadow{found->written, address - found->address}
                                          : Shadow{};
  }

  /// Programs often copy partly filled buffers, so only a wholly unwritten source is reported.
  void track_copy(const device::Copy& copy) {
    if (copy.extent.empty()) return;
    const Shadow from = shadow_at(copy.source.address);
    const Shadow to = shadow_at(copy.destination.address);
    if (to.written) {
      for_each_row(copy.destination, copy.source, copy.extent,
                   [&](uint64_t target, uint64_t source, uint64_t bytes) {
                     if (!from.written) return to.written->add(to.offset + target, bytes);
                     to.written->add_from(to.offset + target, *from.written, from.offset + source,
                                          bytes);
                   });
    } else if (from.written && !from.written->any(from.offset, copy.source.span(copy.extent))) {
      Finding finding =
          at(copy.source.address,
             {.kind = "uninitialized",
              .message = fmt::format("copy of {} bytes from memory that was never written",
                                     copy.extent.bytes())});
      findings_.add("copy " + finding.allocated_at, 1, [&] { return finding; });
    }
  }

  void report_host_access(uint64_t address, CallSite site) {
    Finding finding = at(
        address,
        {.kind = "host-access",
         .message = fmt::format("the host touches device memory at {:#x}; copy it first", address),
         .source = site.text()});
    findings_.add("host " + finding.source, 1, [&] { return finding; });
  }

  [[nodiscard]] Finding at(uint64_t address, Finding finding) const {
    if (const auto allocation = address != 0 ? closest(address) : std::nullopt) {
      finding.allocation = allocation->describe(address);
      finding.allocated_at = allocation->origin();
    }
    return finding;
  }

  static void note(std::string_view text) {
    print_message(text);
    device::notify(&Listener::noted, text);
  }

  Allocations allocations_;
  Allocations heap_;
  uint64_t deadlock_timeout_ns_ = 0;
  std::atomic<bool> bridged_ = false;
  pid_t owner_ = 0;
  FindingsLog findings_;
};

// After the program's own destructors, and before the report.
[[gnu::destructor(103)]] void stop_checking() {
  if (engine::inspector != nullptr) device::global<Checker>().report_leaks();
}

}  // namespace

void start_checking() {
  if (!device::checked_run()) return;
  auto& checker = device::global<Checker>();
  engine::inspector = &checker;
  device::add_listener(checker);
  checker.start();
}

}  // namespace softwarp::observe
