#include "observe/check/race_findings.h"

#include <fmt/core.h>

#include <tuple>

#include "support/message.h"

namespace softwarp::observe {
namespace {

using engine::AccessKind;
using engine::Operation;
using engine::PageAccess;
using engine::RaceSide;
using Kind = Operation::Kind;

const char* noun_of(RaceSide side) {
  if (side.access.kind == AccessKind::BlockAtomic) return "block-scoped atomic";
  if (side.access.kind == AccessKind::StrongWrite) return "volatile or atomic write";
  return engine::is_write(side.access.kind) ? "write" : "read";
}

std::string source_of(const PageAccess& access) {
  if (access.source == nullptr) return {};
  return *access.source + (access.has_other_sources ? ", or another line of the kernel" : "");
}

std::string block_of(RaceSide side) {
  if (side.access.block == PageAccess::kSeveral) return {};
  return text_of(side.operation.grid.position(side.access.block));
}

std::string name_of(const Operation& operation) {
  return operation.kind == Kind::Kernel ? fmt::format("kernel '{}'", demangle(operation.name))
                                        : operation.name;
}

std::string describe(RaceSide side, const Operation& first) {
  const Operation& operation = side.operation;
  const std::string source = source_of(side.access);
  if (&operation == &first) {
    const std::string block = block_of(side);
    return fmt::format("a {} by {} at {}", noun_of(side),
                       block.empty() ? "another block" : "block " + block, source);
  }
  const std::string site = operation.launched_at();
  if (operation.kind == Kind::HostAccess)
    return fmt::format("a {} by the host, in {}", noun_of(side), site);
  std::string text = name_of(operation);
  if (operation.kind != Kind::Free && operation.kind != Kind::Allocation)
    text = fmt::format("a {} by {}", noun_of(side), text);
  if (!source.empty()) text += " at " + source;
  text += fmt::format(" on stream {}", operation.stream);
  return site.empty() ? text : fmt::format("{}, launched by {}", text, site);
}

std::string missing_in_kernel(RaceSide first, RaceSide second) {
  if (first.access.kind == AccessKind::BlockAtomic || second.access.kind == AccessKind::BlockAtomic)
    return "an atomic with the device's scope";
  const bool is_fenced = first.access.ticket != 0 || second.access.ticket != 0;
  return is_fenced
             ? "a fence after the earlier access, and an acquiring read of its flag before the "
               "later one"
             : "atomics, a second kernel, or __threadfence() and a flag between the two";
}

std::string missing_between(const Operation& one, const Operation& other, bool is_reused) {
  const Operation& earlier = one.time < other.time ? one : other;
  const Operation& later = one.time < other.time ? other : one;
  if (later.kind == Kind::HostAccess) {
    return fmt::format("cudaStreamSynchronize of stream {}, or a wait for an event on it",
                       earlier.stream);
  }
  if (earlier.in_graph && later.in_graph && earlier.stream == later.stream)
    return "a dependency between the graph's two nodes";
  if (is_reused) {
    return fmt::format("record_stream, on the freed tensor that had this memory, for stream {}",
                       earlier.stream);
  }
  return fmt::format("a wait of stream {} for stream {} (cudaStreamWaitEvent, or wait_stream)",
                     later.stream, earlier.stream);
}

}  // namespace

std::string text_of(Dim3 place) { return fmt::format("({},{},{})", place.x, place.y, place.z); }

std::string key_of(const Operation& operation) {
  if (operation.kind == Kind::Kernel) return operation.name;
  return fmt::format("{} {:x}", operation.name, operation.site_hash);
}

Finding finding_in(const Operation& operation, std::string kind, std::string message) {
  Finding finding{.kind = std::move(kind), .message = std::move(message)};
  if (operation.kind == Kind::HostAccess) {
    finding.source = operation.launched_at();
  } else {
    finding.kernel = demangle(operation.name);
    finding.launched_at = operation.launched_at();
  }
  return finding;
}

void report_race(FindingsLog& log, const MemoryMap& memory, RaceSide one, RaceSide other,
                 uint64_t address) {
  // The finding is at the host's access, or else at the later operation's, or else at the write.
  const auto rank = [](RaceSide side) {
    const Kind kind = side.operation.kind;
    return std::tuple(kind != Kind::Free && kind != Kind::Allocation, kind == Kind::HostAccess,
                      side.operation.time, engine::is_write(side.access.kind),
                      source_of(side.access));
  };
  const bool is_swapped = rank(one) < rank(other);
  const RaceSide first = is_swapped ? other : one;
  const RaceSide second = is_swapped ? one : other;
  const bool in_kernel = &first.operation == &second.operation;
  const char* kind = "stream-race";
  std::string problem = fmt::format("races with a {} on another stream", noun_of(second));
  if (in_kernel) {
    kind = "race";
    problem = fmt::format("of global memory races with a {} by another block", noun_of(second));
  } else if (second.operation.kind == Kind::Free) {
    kind = "use-after-free";
    problem = "may come after the memory is freed";
  } else if (second.operation.kind == Kind::Allocation) {
    problem = "may come before the memory is allocated";
  } else if (first.operation.kind == Kind::HostAccess) {
    kind = "host-race";
    problem =
        fmt::format("by the host races with a {} that it has not waited for", noun_of(second));
  } else if (first.operation.stream == second.operation.stream) {
    problem = fmt::format("races with a {} on another branch of the graph", noun_of(second));
  }
  const auto make = [&] {
    const bool is_lifetime = !std::get<0>(rank(second));
    Finding finding = finding_in(
        first.operation, kind,
        is_lifetime ? "an access " + problem : fmt::format("a {} {}", noun_of(first), problem));
    if (first.access.source != nullptr) finding.source = source_of(first.access);
    if (in_kernel) finding.block = block_of(first);
    finding.other = describe(second, first.operation);
    const auto [earlier, later] = std::minmax(first.operation.time, second.operation.time);
    const auto tensor = memory.tensors.find(address, later);
    finding.missing = in_kernel ? missing_in_kernel(first, second)
                                : missing_between(first.operation, second.operation,
                                                  tensor && tensor->born > earlier);
    if (one.only_lacks_acquire) {
      finding.severity = "warning";
      finding.missing = "__threadfence() between the read of the flag and the read of the data";
    }
    return memory.locate(std::move(finding), address, later);
  };
  log.add(fmt::format("{} {} {} {} {} {}", kind, one.only_lacks_acquire, key_of(first.operation),
                      source_of(first.access), key_of(second.operation), source_of(second.access)),
          1, make, second.operation.name);
}

bool report_misuse(FindingsLog& log, const MemoryMap& memory, const TrackedAllocation& block,
                   const Operation& work, const std::string* source, uint64_t address) {
  for (const auto& other : {block.release, block.allocation}) {
    if (!other || other->is_ordered_with(work)) continue;
    const PageAccess access{.bytes = {}, .source = source};
    report_race(log, memory, {work, access}, {*other, access}, address);
    return true;
  }
  return false;
}

}  // namespace softwarp::observe
