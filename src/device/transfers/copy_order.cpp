#include "device/transfers/copy_order.h"

#include <atomic>
#include <cstdint>
#include <memory>
#include <set>

#include "device/contexts/context_state.h"
#include "device/contexts/process.h"
#include "device/queues/happens_before.h"
#include "device/streams/capture.h"
#include "support/shuffle.h"

namespace softwarp::device {
namespace {

using Side = std::optional<Allocation>;

/// A larger pageable source makes the call wait for the stream, as it does on a card.
constexpr uint64_t kLargestStaging = uint64_t{1} << 20;

/// So does one that finds this much staged in the process already.
constexpr uint64_t kStagingBudget = uint64_t{64} << 20;

/// A copy this small is staged whatever the budget. The stream's depth limit bounds their total.
constexpr uint64_t kAlwaysStaged = 4096;

std::atomic<uint64_t> staged_bytes{0};

bool on_host(const Side& side) { return !side || side->on_host(); }

bool is_plain_device_memory(const Side& side) {
  return side && side->kind == MemoryKind::Device && !side->sync_memops;
}

bool can_stage(uint64_t bytes) {
  return bytes <= kAlwaysStaged ||
         (bytes <= kLargestStaging && staged_bytes + bytes <= kStagingBudget);
}

/// Queues the copy, and returns once its source may change.
void submit_staged(Stream& stream, const Copy& work) {
  const InternalWait internal;  // The manual promises only that the source has been read.
  const uint64_t bytes = work.extent.bytes();
  if (!can_stage(bytes) || (!shuffle_seed() && stream.idle())) return stream.run(work);
  Copy staged = work.staged();
  staged_bytes += bytes;
  staged.staging = {staged.staging.get(),
                    [buffer = staged.staging, bytes](const std::byte*) { staged_bytes -= bytes; }};
  stream.submit(std::move(staged));
}

/// A copy between two cards follows all earlier work on both and on the current one, and all their
/// later work follows it.
void submit_between_cards(Stream& stream, const CheckedCopy& copy) {
  std::set<std::shared_ptr<Schedule>> schedules{stream.context().state()->schedule};
  for (const Side* side : {&copy.destination, &copy.source}) {
    auto owner = handles<Context>().find((*side)->context);
    const Context& context =
        owner ? *owner : Process::get().device((*side)->device).primary_context();
    if (context.active()) schedules.insert(context.state()->schedule);
  }
  for (const auto& schedule : schedules) {
    for (const Marker& marker : schedule->pending()) stream.wait(marker);
    stream.follow(schedule->clock());
  }
  stream.submit(copy.work);
  const Marker done = stream.mark();
  for (const auto& schedule : schedules) schedule->wait(done);
}

}  // namespace

void submit_sync_copy(Stream& stream, const CheckedCopy& copy) {
  if (copy.work.extent.empty()) return;
  if (!is_plain_device_memory(copy.destination) || !is_plain_device_memory(copy.source)) {
    stream.run(copy.work);
    return;
  }
  refuse_if_capturing(stream);
  if (copy.destination->device == copy.source->device) {
    stream.submit(copy.work);
  } else {
    submit_between_cards(stream, copy);
  }
}

void submit_async_copy(Stream& stream, const CheckedCopy& copy) {
  if (copy.work.extent.empty()) return;
  const bool capturing = stream.capturing();
  if (!capturing && (!copy.destination || (on_host(copy.destination) && on_host(copy.source)))) {
    stream.run(copy.work);
  } else if (!capturing && !copy.source) {
    submit_staged(stream, copy.work);
  } else {
    stream.submit(copy.work);
  }
}

void submit_copy_batch(Stream& stream, std::span<const BatchItem> items) {
  const bool capturing = stream.capturing();
  for (const auto& [copy, read_during_call] : items) {
    if (copy.work.extent.empty()) continue;
    if (capturing) {
      stream.submit(read_during_call ? copy.work.staged() : copy.work);
    } else if (!copy.destination) {
      stream.run(copy.work);
    } else if (read_during_call) {
      submit_staged(stream, copy.work);
    } else {
      stream.submit(copy.work);
    }
  }
}

}  // namespace softwarp::device
