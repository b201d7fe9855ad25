#include "collectives/launch.h"

#include <algorithm>
#include <future>

#include "device/base/checked_run.h"
#include "device/streams/capture.h"
#include "device/streams/collective_work.h"
#include "device/streams/event.h"
#include "device/streams/stream.h"
#include "support/device_address.h"

namespace softwarp::collectives {
namespace {

using device::Stream;

struct Batch {
  Communicator::Handle communicator;
  std::vector<Operation> operations;
};

/// Calls that must be queued as one work item, because they could deadlock if run one after
/// another: those on one communicator, on one stream, or in one graph, whose nodes run one at a
/// time.
struct Bundle {
  std::vector<Batch> batches;
  std::vector<Stream*> streams;
  std::vector<uint64_t> captures;

  [[nodiscard]] bool touches(const Bundle& other) const {
    const auto share = [](const auto& a, const auto& b) {
      return std::ranges::find_first_of(a, b) != a.end();
    };
    return share(streams, other.streams) || share(captures, other.captures);
  }

  void add(Stream& stream) {
    if (std::ranges::count(streams, &stream) != 0) return;
    streams.push_back(&stream);
    if (stream.capturing()) captures.push_back(device::capture_info(stream).id);
  }

  void absorb(const Bundle& other) {
    batches.insert(batches.end(), other.batches.begin(), other.batches.end());
    for (Stream* stream : other.streams) add(*stream);
  }
};

std::vector<Bundle> bundle(const std::vector<Call>& calls) {
  std::vector<Bundle> singles;
  for (const Call& call : calls) {
    auto found = std::ranges::find(singles, call.communicator,
                                   [](const Bundle& each) { return each.batches[0].communicator; });
    if (found == singles.end()) found = singles.insert(found, {{{call.communicator, {}}}, {}, {}});
    found->batches[0].operations.push_back(call.operation);
    found->add(*call.stream);
  }
  std::vector<Bundle> bundles;
  for (Bundle& single : singles) {
    std::erase_if(bundles, [&](const Bundle& earlier) {
      const bool touches = single.touches(earlier);
      if (touches) single.absorb(earlier);
      return touches;
    });
    bundles.push_back(std::move(single));
  }
  for (const Bundle& each : bundles) {
    if (each.captures.empty() ||
        std::ranges::count(each.captures, each.captures[0]) == std::ssize(each.streams))
      continue;
    throw Error(kInvalidUsage,
                "the streams that one communicator uses in a group must all be captured "
                "into one graph, or none of them");
  }
  return bundles;
}

void run_together(const std::vector<Batch>& batches) {
  std::vector<std::future<void>> others;
  for (const Batch& batch : std::span(batches).subspan(1)) {
    others.push_back(
        std::async(std::launch::async, [&] { batch.communicator->run(batch.operations); }));
  }
  batches[0].communicator->run(batches[0].operations);
  for (std::future<void>& other : others) other.get();
}

void order_after(Stream& later, Stream& earlier) {
  const auto event = std::make_shared<device::Event>(earlier.context(), CU_EVENT_DISABLE_TIMING);
  event->record(earlier);
  event->enqueue_wait(later);
}

void add_operands(std::vector<device::Operand>& operands, const Operation& operation) {
  using Use = device::Operand::Use;
  const auto add = [&](const char* name, std::span<const std::byte> buffer, Use use) {
    if (!buffer.empty())
      operands.push_back(
          {name, device_address(device::to_address(buffer.data())), buffer.size(), {}, use});
  };
  // Frameworks pad their buffers, and make a barrier by reducing one element of any value.
  const bool has_result = operation.reduces() && operation.count > 1;
  add("sendbuff", operation.in, has_result ? Use::Select : Use::Move);
  add("recvbuff", operation.out, Use::Write);
}

void submit(Bundle& bundle) {
  device::CollectiveWork exchange;
  std::vector<device::Operand> operands;
  for (const auto& [communicator, operations] : bundle.batches) {
    exchange.orders.push_back(communicator->order());
    for (const Operation& each : operations) {
      if (device::checked_run()) add_operands(operands, each);
      const Shares shares = shares_of(each, each.peer, communicator->size());
      exchange.collectives.push_back(
          {name_of(each.kind), communicator->context().device().ordinal(), communicator->rank(),
           communicator->size(), std::max(shares.in, shares.out) * each.bytes()});
    }
  }
  const char* name = exchange.collectives[0].name;
  exchange.body = [batches = std::move(bundle.batches)] { run_together(batches); };

  Stream& first = *bundle.streams[0];
  const auto others = std::span(bundle.streams).subspan(1);
  for (Stream* other : others) order_after(first, *other);
  first.submit(device::LibraryCall{name, std::move(exchange), std::nullopt, std::move(operands)});
  for (Stream* other : others) order_after(*other, first);
}

}  // namespace

void launch(const std::vector<Call>& calls) {
  for (Bundle& each : bundle(calls)) submit(each);
}

}  // namespace softwarp::collectives
