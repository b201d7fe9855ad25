#include "device/transfers/fills.h"

#include "device/allocation/pointers.h"
#include "device/memory/checked_arithmetic.h"
#include "device/streams/capture.h"

namespace softwarp::device {
namespace {

struct CheckedFill {
  Fill work;
  bool waits = false;
};

CheckedFill check(const FillDescription& d) {
  require(d.element_bytes == 1 || d.element_bytes == 2 || d.element_bytes == 4,
          "a memset's elements have 1, 2 or 4 bytes, not {}", d.element_bytes);
  const Extent box{multiply_add(d.width, d.element_bytes), d.height, d.depth};
  const uint64_t slice_pitch = box.depth > 1 ? multiply_add(d.pitch, d.rows) : 0;
  const Fill work{{d.address, d.pitch, slice_pitch}, box, d.value, d.element_bytes};
  if (box.empty()) return {work};

  const bool steps_rows = box.height > 1 || box.depth > 1;
  if (d.address % d.element_bytes != 0 || (steps_rows && d.pitch % d.element_bytes != 0)) {
    throw Error(Status::InvalidValue, "address and pitch must be multiples of {} bytes",
                d.element_bytes);
  }
  if (steps_rows && box.width > d.pitch) {
    throw Error(Status::InvalidValue, "rows of {} bytes overrun a pitch of {}", box.width, d.pitch);
  }
  if (box.depth > 1 && box.height > d.rows) {
    throw Error(Status::InvalidValue, "{} rows overrun slices of {} rows", box.height, d.rows);
  }
  const auto allocation = allocation_holding(d.address, work.destination.span(box), "destination");
  if (!allocation || allocation->read_only) {
    throw Error(Status::InvalidValue, "{:#x} is not memory that a device can write", d.address);
  }
  return {work, allocation->kind != MemoryKind::Device || allocation->sync_memops};
}

}  // namespace

Fill to_fill(const FillDescription& description) { return check(description).work; }

void submit_sync_fill(Stream& stream, const FillDescription& description) {
  const auto [work, waits] = check(description);
  if (work.extent.empty()) return;
  if (waits) {
    stream.run(work);
  } else {
    refuse_if_capturing(stream);
    stream.submit(work);
  }
}

void submit_async_fill(Stream& stream, const FillDescription& description) {
  const Fill work = to_fill(description);
  if (!work.extent.empty()) stream.submit(work);
}

}  // namespace softwarp::device
