#include "api/common/fills.h"

#include "api/common/allocations.h"
#include "api/common/handles.h"
#include "device/graphs/capture.h"
#include "device/memory/checked.h"

namespace softwarp::api {
namespace {

struct CheckedFill {
  device::Fill work;
  bool waits = false;
};

CheckedFill check(const FillDescription& d) {
  require(d.element_bytes == 1 || d.element_bytes == 2 || d.element_bytes == 4);
  const device::Extent box{device::multiply_add(d.width, d.element_bytes), d.height, d.depth};
  const uint64_t slice_pitch = box.depth > 1 ? device::multiply_add(d.pitch, d.rows) : 0;
  const device::Fill work{{d.address, d.pitch, slice_pitch}, box, d.value, d.element_bytes};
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
  const auto allocation = locate(d.address, work.destination.span(box), "destination");
  if (!allocation || allocation->read_only) {
    throw Error(Status::InvalidValue, "{:#x} is not memory that a device can write", d.address);
  }
  return {work, allocation->kind != device::MemoryKind::Device || allocation->sync_memops};
}

}  // namespace

device::Fill to_fill(const FillDescription& description) { return check(description).work; }

void fill_sync(device::Context& context, const FillDescription& description) {
  const auto [work, waits] = check(description);
  if (work.extent.empty()) return;
  const auto stream = to_stream(context, nullptr);
  if (waits) {
    stream->run(work);
  } else {
    device::refuse_if_capturing(*stream);
    stream->submit(work);
  }
}

void fill_async(device::Context& context, CUstream stream, const FillDescription& description) {
  const auto target = to_stream(context, stream);
  const device::Fill work = to_fill(description);
  if (!work.extent.empty()) target->submit(work);
}

}  // namespace softwarp::api
