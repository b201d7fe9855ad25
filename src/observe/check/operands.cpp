#include "observe/check/operands.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "device/memory/process_memory.h"
#include "observe/check/race_findings.h"

namespace softwarp::observe {
namespace {

using device::Operand;
using engine::AccessKind;
using Use = Operand::Use;

Operand box_of(const char* name, const device::Placement& place, const device::Extent& extent,
               Use use) {
  const auto axis = [](uint64_t length, uint64_t step) {
    return Operand::Axis{static_cast<int64_t>(length), static_cast<int64_t>(step)};
  };
  return {name,
          place.address,
          extent.width,
          {axis(extent.height, place.pitch), axis(extent.depth, place.slice_pitch)},
          use};
}

/// Calls `visit(offsets)` for each position along the axes, with the first varying fastest. The
/// lists have the same lengths.
template <size_t Count, class Visit>
void for_each_position(const std::array<std::span<const Operand::Axis>, Count>& axes, Visit visit) {
  std::vector<int64_t> index(axes[0].size());
  for (std::array<int64_t, Count> offsets{};;) {
    visit(offsets);
    size_t axis = 0;
    for (; axis < index.size(); ++axis) {
      const bool wraps = ++index[axis] == axes[0][axis].length;
      for (size_t i = 0; i < Count; ++i)
        offsets[i] += axes[i][axis].step * (wraps ? 1 - index[axis] : 1);
      if (!wraps) break;
      index[axis] = 0;
    }
    if (axis == index.size()) return;
  }
}

/// Calls `visit(address, bytes)` for runs without gaps that cover the operand, which is not empty.
template <class Visit>
void for_each_run(const Operand& operand, Visit visit) {
  std::vector<Operand::Axis> axes;
  for (const auto& [length, step] : operand.axes) {
    if (length > 1 && step != 0) axes.push_back({length, std::abs(step)});
  }
  std::ranges::sort(axes, {}, &Operand::Axis::step);
  auto bytes = static_cast<int64_t>(operand.element_bytes);
  std::span<const Operand::Axis> rest = axes;
  for (; !rest.empty() && rest[0].step <= bytes; rest = rest.subspan(1))
    bytes += (rest[0].length - 1) * rest[0].step;
  const uint64_t lowest = span_of(operand).begin;
  for_each_position(std::array{rest}, [&](auto offsets) { visit(lowest + offsets[0], bytes); });
}

bool is_on_host(uint64_t address) {
  const auto allocation = device::process_memory().space().find(address);
  return !allocation || allocation->on_host();
}

}  // namespace

std::vector<Operand> operands_of(const device::Work& work) {
  if (const auto* call = std::get_if<device::LibraryCall>(&work)) return call->operands;
  if (const auto* copy = std::get_if<device::Copy>(&work)) {
    return {box_of("the source", copy->source, copy->extent, Use::CopyFrom),
            box_of("the destination", copy->destination, copy->extent, Use::Write)};
  }
  if (const auto* fill = std::get_if<device::Fill>(&work))
    return {box_of("the destination", fill->destination, fill->extent, Use::Write)};
  return {};
}

device::Range span_of(const Operand& operand) {
  device::Range span{operand.address, operand.address + operand.element_bytes};
  for (const auto& [length, step] : operand.axes) {
    if (length <= 0) return {};
    (step < 0 ? span.begin : span.end) += (length - 1) * step;
  }
  return span;
}

OperandChecker::OperandChecker(MemoryMap& memory, engine::AccessHistory& history, FindingsLog& log,
                               const std::shared_ptr<engine::Operation>& operation)
    : memory_(memory),
      log_(log),
      operation_(*operation),
      recorder_(history, operation,
                [this](engine::RaceSide latest, engine::RaceSide other, uint64_t address) {
                  report_race(log_, memory_, latest, other, address);
                }) {}

void OperandChecker::report(const char* kind, const Operand& operand, const char* problem,
                            uint64_t address) {
  log_.add(fmt::format("{} {} {}", kind, key_of(operation_), operand.name), 1, [&] {
    return memory_.locate(finding_in(operation_, kind, fmt::format("{} {}", operand.name, problem)),
                          address, operation_.time, span_of(operand).begin);
  });
}

std::optional<TrackedAllocation> OperandChecker::locate(const Operand& operand) {
  const device::Range span = span_of(operand);
  auto block = memory_.closest(span.begin, operation_.time);
  if (!block || (!block->is_tensor && !block->holds(span.begin))) return std::nullopt;
  if (block->is_freed_for(operation_.time)) {
    if (!report_misuse(log_, memory_, *block, operation_, nullptr, span.begin))
      report("use-after-free", operand, "is in memory that has been freed", span.begin);
    return std::nullopt;
  }
  if (block->is_tensor && span.end > block->address + block->size) {
    report("out-of-bounds", operand, "runs past the end of its tensor", span.end - 1);
    return std::nullopt;
  }
  report_misuse(log_, memory_, *block, operation_, nullptr, span.begin);
  return block;
}

void OperandChecker::check_written(const Operand& operand, const TrackedAllocation& block,
                                   bool wholly) {
  const device::Range span = span_of(operand);
  const engine::WrittenBytes* written = block.written.get();
  if (written == nullptr || written->all(span.begin - block.address, span.size())) return;
  bool has_written = false;
  std::optional<uint64_t> unwritten;
  for_each_run(operand, [&](uint64_t address, uint64_t bytes) {
    const uint64_t offset = address - block.address;
    has_written = has_written || written->any(offset, bytes);
    if (!unwritten && !written->all(offset, bytes))
      unwritten = block.address + written->first_unwritten(offset, bytes);
  });
  if (!unwritten || (has_written && !wholly)) return;
  report("uninitialized", operand,
         has_written ? "has elements that were never written" : "was never written", *unwritten);
}

void OperandChecker::copy_written(const Operand& source, const TrackedAllocation& from,
                                  const Operand& target,
                                  const std::optional<TrackedAllocation>& to) {
  if (!to || !to->written) {
    // Programs often copy partly filled buffers, but a tensor that goes to the host is a result.
    if (is_on_host(target.address)) check_written(source, from, from.is_tensor);
    return;
  }
  const device::Range span = span_of(source);
  if (!from.written->any(span.begin - from.address, span.size())) return;
  for_each_position(std::array{std::span(source.axes), std::span(target.axes)}, [&](auto offsets) {
    const uint64_t read = source.address + offsets[0] - from.address;
    const uint64_t written = target.address + offsets[1] - to->address;
    if (source.element_bytes == target.element_bytes) {
      to->written->add_from(written, *from.written, read, source.element_bytes);
    } else if (from.written->any(read, source.element_bytes)) {
      to->written->add(written, target.element_bytes);
    }
  });
}

void OperandChecker::record(const Operand& operand, AccessKind kind) {
  uint64_t page = 0;
  engine::PageAccess access{.bytes = {}, .kind = kind};
  const auto flush = [&] {
    if (!access.bytes.empty())
      recorder_.record(page, std::array{engine::AccessHistory::NewAccess{&access, nullptr}});
    access.bytes = {};
  };
  for_each_run(operand, [&](uint64_t address, uint64_t bytes) {
    engine::for_each_page(address, bytes, [&](uint64_t next, uint32_t begin, uint32_t end) {
      if (next != page) flush();
      page = next;
      access.bytes.add(begin, end);
    });
  });
  flush();
}

void OperandChecker::check(std::span<const Operand> operands) {
  std::vector<std::optional<TrackedAllocation>> blocks(operands.size());
  for (size_t i = 0; i < operands.size(); ++i) {
    const Operand& operand = operands[i];
    if (span_of(operand).size() == 0) continue;
    blocks[i] = locate(operand);
    const bool needs_all = operand.use == Use::Read || operand.use == Use::Update;
    if (blocks[i] && (needs_all || operand.use == Use::Select))
      check_written(operand, *blocks[i], needs_all);
  }
  bool is_copied = false;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Operand& operand = operands[i];
    const auto& block = blocks[i];
    const device::Range span = span_of(operand);
    const bool writes = operand.use == Use::Write || operand.use == Use::Update;
    const bool has_gaps = !std::exchange(is_copied, false) && block && block->written &&
                          !block->written->all(span.begin - block->address, span.size());
    if (has_gaps && writes) {
      for_each_run(operand, [&](uint64_t address, uint64_t bytes) {
        block->written->add(address - block->address, bytes);
      });
    } else if (has_gaps && operand.use == Use::CopyFrom) {
      copy_written(operand, *block, operands[i + 1], blocks[i + 1]);
      is_copied = true;
    }
    // Pageable memory has been read or written by the time that its call returns.
    if (span.size() != 0 && (block || device::process_memory().space().find(span.begin)))
      record(operand, writes ? AccessKind::Write : AccessKind::Read);
  }
}

}  // namespace softwarp::observe
