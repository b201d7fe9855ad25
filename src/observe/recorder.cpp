#include "observe/recorder.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <span>

#include "device/base/checked_run.h"
#include "device/base/dry_run.h"
#include "device/base/listener.h"
#include "device/contexts/context.h"
#include "device/contexts/process.h"
#include "device/memory/process_memory.h"
#include "device/modules/function.h"
#include "device/streams/collective_work.h"
#include "device/streams/work.h"
#include "observe/direction.h"
#include "observe/report/allow_list.h"
#include "observe/report/collect.h"
#include "observe/session.h"
#include "observe/test_journal.h"
#include "support/command_line.h"
#include "support/environment.h"
#include "support/message.h"
#include "support/refusal.h"

namespace softwarp::observe {
namespace {

using device::Allocation;
using device::Context;

/// A thread's latest allocation that failed for lack of memory. PyTorch empties its cache and
/// retries, so a failure counts as recovered if the next allocation to succeed has the same size.
struct OutOfMemory {
  struct Failure {
    std::string_view function;  ///< A string literal.
    uint64_t used = 0;
  };

  CardKey card = 0;
  uint64_t bytes = 0;
  std::optional<uint64_t> used;  ///< Bytes in use, until the API call returns its error.
  std::array<Failure, 4> failures;
  size_t count = 0;
};

constinit thread_local OutOfMemory out_of_memory{};

const char* kind_of(const Allocation& allocation) {
  if (allocation.kind == device::MemoryKind::Managed) return "managed";
  if (allocation.origin == device::Origin::Internal) return "internal";
  return allocation.on_host() ? "pinned" : "device";
}

template <class... Arguments>
void add(const Arguments&... arguments) {
  if (Counters* counters = session_counters()) counters->add(arguments...);
}

class Recorder final : public device::Listener {
 public:
  void started(const machine::Machine& machine) override {
    Counters* counters = session_counters();
    if (counters == nullptr) return;
    first_ = add_cards(*counters, machine.cards);
    for (size_t i = 0; i < machine.visible.size(); ++i)
      cards_[i] = first_ + machine.visible[i].index;
    add(Kind::Program, 0, command_line(2 * Counters::kLongestText), device::dry_run() ? 1 : 0);
    if (device::checked_run()) add(Kind::Checked, 0, "");
  }

  void called(std::string_view function) override { add(Kind::Call, 0, function); }
  void bridged(std::string_view name) override { add(Kind::Operator, 0, name); }
  void noted(std::string_view text) override { add(Kind::Note, 0, text); }
  void read_back() override { add(Kind::ReadBack, 0, ""); }

  void failed(std::string_view function, Status status) override {
    if (status == Status::OutOfMemory && out_of_memory.used) {
      const OutOfMemory::Failure failure{function,
                                         *std::exchange(out_of_memory.used, std::nullopt)};
      add_failure(failure, 0, 1);
      if (out_of_memory.count < out_of_memory.failures.size())
        out_of_memory.failures[out_of_memory.count++] = failure;
    }
  }

  void refused(const device::Refusal& refusal) override {
    const Refusal entry{
        .function = std::string(refusal.function),
        .name = name_to_allow(refusal.code),
        .message = std::string(refusal.message),
        .count = 1,
        .dropped = refusal.drops_work,
        .allowed = is_allowed(allowed_, refusal.code) || is_allowed(allowed_, refusal.function)};
    if (Counters* counters = session_counters()) add_refusal(*counters, entry);
    if (!entry.dropped || entry.allowed) return;
    const std::string& name = entry.name.empty() ? entry.function : entry.name;
    test_journal::add("dropped-work", name, [&] {
      return printable(fmt::format("dropped work: {}: {}; --allow '{}' accepts this",
                                   entry.function, entry.message, name));
    });
  }

  void faulted(const Context& context, const Error& error) override {
    if (is_refusal(error)) return;  // It has been counted as a refusal.
    add(Kind::Fault, 0,
        fmt::format("{}\n{}\n{}", context.device().card().index, static_cast<int>(error.status()),
                    error.message()));
    test_journal::add("sticky-error", fmt::format("{} {}", getpid(), error.message()),
                      [&] { return "fault: " + printable(error.message()); });
  }

  void queued(const Context& context, const device::KernelLaunch& kernel) override {
    add(Kind::Kernel, card(context), kernel.function->info().name, 0, 1, &demangle);
  }

  void queued(const Context& context, const device::Copy& copy) override {
    const auto [direction, device] = direction_of(copy);
    add(Kind::Copy, cards_[device.value_or(context.device().ordinal())], direction,
        static_cast<double>(copy.extent.bytes()));
  }

  void queued(const Context& context, const device::Fill& fill) override {
    add(Kind::Copy, card(context), "memset", static_cast<double>(fill.extent.bytes()));
  }

  void queued(const Context& context, const device::LibraryCall& call) override {
    add(Kind::LibraryLaunch, card(context), "");
    if (const auto* exchange = device::CollectiveWork::in(call)) {
      for (const device::Collective& each : exchange->collectives) {
        add(Kind::Collective, cards_[each.device],
            fmt::format("{}\n{}\n{}", each.name, each.rank, each.ranks),
            static_cast<double>(each.bytes));
      }
    }
    if (!call.gemm) return;
    const device::GemmShape& shape = *call.gemm;
    add(Kind::Gemm, card(context),
        fmt::format("{}\n{}\n{}\n{}\n{}", shape.type, shape.m, shape.n, shape.k, shape.count),
        shape.flops());
  }

  void allocated(const Allocation& allocation) override {
    add(Kind::Allocation, cards_[allocation.device], kind_of(allocation),
        static_cast<double>(allocation.size));
    if (out_of_memory.card != cards_[allocation.device] || allocation.on_host()) return;
    if (out_of_memory.bytes == allocation.size) {
      for (const auto& failure : std::span(out_of_memory.failures).first(out_of_memory.count)) {
        add_failure(failure, 1, 0);
      }
    }
    out_of_memory = {};
  }

  void freed(const Allocation& allocation) override {
    add(Kind::Free, cards_[allocation.device], kind_of(allocation),
        static_cast<double>(allocation.size));
  }

  void card_full(const machine::Card& card, uint64_t bytes, uint64_t used) override {
    if (out_of_memory.card != first_ + card.index || out_of_memory.bytes != bytes)
      out_of_memory.count = 0;
    out_of_memory.card = first_ + card.index;
    out_of_memory.bytes = bytes;
    out_of_memory.used = used;
  }

 private:
  [[nodiscard]] CardKey card(const Context& context) const {
    return cards_[context.device().ordinal()];
  }

  static void add_failure(const OutOfMemory::Failure& failure, double recovered, uint64_t count) {
    add(Kind::Failure, out_of_memory.card,
        fmt::format("{}\n{}\n{}", failure.function, out_of_memory.bytes, failure.used), recovered,
        count);
  }

  std::string allowed_{env::kAllow.text()};
  CardKey first_ = 0;
  std::array<CardKey, machine::kMaxCards> cards_{};  ///< By device ordinal.
};

}  // namespace

void start_recording() { device::add_listener(device::global<Recorder>()); }

}  // namespace softwarp::observe
