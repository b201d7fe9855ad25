#include "device/transfers/copies.h"

#include "device/allocation/pointers.h"
#include "device/base/dry_run.h"
#include "device/memory/checked_arithmetic.h"
#include "device/memory/host_pages.h"
#include "device/memory/process_memory.h"
#include "device/streams/dry_memory.h"
#include "device/textures/arrays.h"

namespace softwarp::device {
namespace {

bool fits(uint64_t offset, uint64_t size, uint64_t limit) {
  return offset <= limit && size <= limit - offset;
}

Placement place_in_array(const CopyOperand& side, const Extent& box, const char* role) {
  const auto array = get_array(side.array);
  const Extent& whole = array->extent;
  if (side.x % array->element_bytes != 0 || box.width % array->element_bytes != 0) {
    throw Error(Status::InvalidValue, "offset and width must be whole {}-byte elements of the {}",
                array->element_bytes, role);
  }
  if (!fits(side.x, box.width, whole.width) || !fits(side.y, box.height, whole.height) ||
      !fits(side.z, box.depth, whole.depth)) {
    throw Error(Status::InvalidValue,
                "{} bytes x {} x {} at ({}, {}, {}) overrun the {} array of {} bytes x {} x {}",
                box.width, box.height, box.depth, side.x, side.y, side.z, role, whole.width,
                whole.height, whole.depth);
  }
  return {array->address + (side.z * whole.height + side.y) * whole.width + side.x, whole.width,
          whole.width * whole.height};
}

Placement place_in_memory(const CopyOperand& side, const Extent& box, const char* role) {
  // Pitch and rows matter only where the copy steps by them, and programs leave them 0 elsewhere.
  const bool steps_slices = box.depth > 1 || side.z > 0;
  const bool steps_rows = steps_slices || box.height > 1 || side.y > 0;
  if (steps_rows && (side.pitch > kMaxPitch || box.width > side.pitch)) {
    throw Error(Status::InvalidPitchValue,
                "the {}'s pitch is {}; it must be from the width, {}, to {}", role, side.pitch,
                box.width, kMaxPitch);
  }
  if (steps_rows && !fits(side.x, box.width, side.pitch)) {
    throw Error(Status::InvalidValue, "{} bytes from offset {} overrun the {}'s pitch of {}",
                box.width, side.x, role, side.pitch);
  }
  if (steps_slices && !fits(side.y, box.height, side.rows)) {
    throw Error(Status::InvalidValue, "{} rows from row {} overrun the {}'s slices of {} rows",
                box.height, side.y, role, side.rows);
  }
  if (side.address == 0 && !box.empty()) throw Error(Status::InvalidValue, "the {} is null", role);
  const uint64_t slice_pitch = steps_slices ? multiply_add(side.pitch, side.rows) : 0;
  const uint64_t offset =
      multiply_add(side.z, slice_pitch, multiply_add(side.y, side.pitch, side.x));
  return {multiply_add(1, side.address, offset), side.pitch, slice_pitch};
}

Placement place_box(const CopyOperand& side, const Extent& box, const char* role) {
  return side.array != nullptr ? place_in_array(side, box, role) : place_in_memory(side, box, role);
}

Placement place_linear(const CopyOperand& side, uint64_t size, const char* role) {
  if (side.array == nullptr) return place_in_memory(side, {size}, role);
  const auto array = get_array(side.array);
  const Extent& whole = array->extent;
  const uint64_t offset = multiply_add(side.y, whole.width, side.x);
  if (side.x > whole.width || !fits(offset, size, whole.width * whole.height)) {
    throw Error(Status::InvalidValue, "{} bytes at ({}, {}) overrun the {} array of {} bytes x {}",
                size, side.x, side.y, role, whole.width, whole.height);
  }
  return {array->address + offset};
}

/// Faults the pages in, unless a dry run is going to leave them alone.
bool accessible(uint64_t address, uint64_t size, bool write) {
  const bool skipped = dry_run() && size > DryMemory::kLargestKept;
  return skipped ? is_mapped(address, size) : populate(address, size, write);
}

/// Checks that the host may access each row. Gaps of a page or more between rows are skipped: they
/// need not be mapped, and must not be committed.
void check_pageable(const Placement& placement, Extent box, Access access, const char* role) {
  const auto dense = [&](uint64_t step) { return step < box.width + page_size(); };
  if (box.height == 1 || dense(placement.pitch)) {
    box = {placement.span({box.width, box.height}), 1, box.depth};
    if (dense(placement.slice_pitch)) box = {placement.span(box)};
  }
  const bool write = access == Access::Write;
  const AddressSpace& space = process_memory().space();
  for (uint64_t z = 0; z < box.depth; ++z) {
    for (uint64_t y = 0; y < box.height; ++y) {
      const uint64_t first = placement.address + z * placement.slice_pitch + y * placement.pitch;
      if (space.reserves(first, box.width) || !accessible(first, box.width, write)) {
        throw Error(Status::InvalidValue, "the {}'s {} bytes at {:#x} are not all {} host memory",
                    role, box.width, first, write ? "writable" : "readable");
      }
    }
  }
}

std::optional<Allocation> check_side(const CopyOperand& side, const Placement& placement,
                                     const Extent& box, const char* role) {
  // Check from the program's pointer on, so that an offset cannot lead into a neighbouring
  // allocation.
  const uint64_t base = side.array != nullptr ? placement.address : side.address;
  const uint64_t span = placement.span(box);
  auto allocation = allocation_holding(base, multiply_add(1, placement.address - base, span), role);
  if (allocation) return allocation;
  if (side.on_device) {
    throw Error(Status::InvalidValue, "the {} {:#x} is not device memory; check the direction",
                role, base);
  }
  return std::nullopt;
}

CheckedCopy check(const Copy& work, const CopyOperand& destination, const CopyOperand& source) {
  if (work.extent.empty()) return {work, std::nullopt, std::nullopt};
  CheckedCopy copy{work, check_side(destination, work.destination, work.extent, "destination"),
                   check_side(source, work.source, work.extent, "source")};
  if (copy.destination && copy.destination->read_only) {
    throw Error(Status::InvalidValue, "the destination is read-only");
  }
  if (!copy.source) check_pageable(work.source, work.extent, Access::Read, "source");
  if (!copy.destination) {
    check_pageable(work.destination, work.extent, Access::Write, "destination");
  }
  return copy;
}

}  // namespace

CheckedCopy box_copy(const CopyOperand& destination, const CopyOperand& source,
                     const Extent& extent) {
  return check(
      {place_box(destination, extent, "destination"), place_box(source, extent, "source"), extent},
      destination, source);
}

CheckedCopy linear_copy(const CopyOperand& destination, const CopyOperand& source, uint64_t size) {
  return check({place_linear(destination, size, "destination"),
                place_linear(source, size, "source"),
                {size}},
               destination, source);
}

}  // namespace softwarp::device
