#include "collectives/step.h"

#include <algorithm>

#include "device/base/dry_run.h"
#include "device/contexts/process.h"
#include "device/memory/allocation.h"
#include "device/memory/work_scope.h"
#include "device/streams/dry_memory.h"
#include "support/device_address.h"

namespace softwarp::collectives {

using device::DryMemory;

Step::Step(int rank, int device, std::vector<Operation> operations)
    : rank_(rank),
      device_(device),
      operations_(std::move(operations)),
      transferred_(operations_.size()) {}

void Step::run(Matcher& matcher, Peers& peers, Executor& executor) {
  // The card counts as busy only from the first transfer on. Waiting for a peer must not block an
  // IPC export, which that peer may be waiting for.
  std::optional<device::WorkScope> busy;
  const auto begin = [&] {
    if (!busy) busy.emplace(device_, machine::Activity::Kernels);
  };
  if (device::dry_run()) load_dry_run_inputs();
  if (operations_.front().point_to_point()) {
    begin();
    copy_overlapping_sends();
    copy_to_self();
    busy.reset();
  }
  matcher.step(peers, operations_, [&](const Operation& operation, bool has_data) {
    if (!has_data) return;
    begin();
    peers.set_transferring(true);
    executor.run(operation);
    transferred_[&operation - operations_.data()] = true;
  });
  executor.finish();
  peers.set_transferring(false);
  if (device::dry_run()) store_dry_run_results();
}

std::span<std::byte> Step::new_buffer(size_t bytes) { return buffers_.emplace_back(bytes); }

// A dry run keeps small values that were copied from the host, and those are really transferred:
// frameworks initialise by exchanging shapes and pickled objects.
void Step::load_dry_run_inputs() {
  for (Operation& operation : operations_) {
    dry_targets_.push_back(operation.out);
    operation.has_data =
        operation.factor.address == nullptr &&
        std::max(operation.in.size(), operation.out.size()) <= DryMemory::kLargestKept;
    if (!operation.has_data) continue;
    const uint64_t source = device::to_address(device_address(operation.in.data()));
    const std::span<std::byte> in = new_buffer(operation.in.size());
    operation.has_data = device::global<DryMemory>().read_known(source, in);
    operation.in = in;
    operation.out = new_buffer(operation.out.size());
  }
}

void Step::store_dry_run_results() {
  for (size_t i = 0; i < operations_.size(); ++i) {
    const uint64_t target = device::to_address(device_address(dry_targets_[i].data()));
    const size_t bytes = dry_targets_[i].size();
    if (bytes == 0) continue;
    if (transferred_[i]) {
      const uint64_t result = device::to_address(operations_[i].out.data());
      device::global<DryMemory>().run(device::Copy{{target}, {result}, {bytes}});
    } else {
      device::global<DryMemory>().invalidate({target, target + bytes});
    }
  }
}

// A group may receive into a buffer that it also sends.
void Step::copy_overlapping_sends() {
  for (Operation& send : operations_) {
    const auto overwrites = [&](const Operation& other) { return overlap(send.in, other.out); };
    if (!send.has_data || send.in.empty() || std::ranges::none_of(operations_, overwrites))
      continue;
    const std::span<std::byte> copy = new_buffer(send.in.size());
    std::ranges::copy(send.in, copy.begin());
    send.in = copy;
  }
}

void Step::copy_to_self() {
  std::vector<const Operation*> sends;
  std::vector<const Operation*> receives;
  for (const Operation& each : operations_) {
    if (each.peer == rank_) (each.kind == Kind::Send ? sends : receives).push_back(&each);
  }
  if (sends.size() != receives.size()) {
    throw Error(kInvalidUsage,
                "rank {} sends to itself {} times and receives from itself {} times; each "
                "pair must be in one group",
                rank_, sends.size(), receives.size());
  }
  for (size_t i = 0; i < sends.size(); ++i) {
    if (!sends[i]->matches(*receives[i]))
      Matcher::throw_mismatch(rank_, *sends[i], rank_, *receives[i]);
    if (!sends[i]->has_data || !receives[i]->has_data) continue;
    std::ranges::copy(sends[i]->in, receives[i]->out.begin());
    transferred_[receives[i] - operations_.data()] = true;
  }
}

}  // namespace softwarp::collectives
