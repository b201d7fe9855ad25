#include "machine/ledger.h"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "machine/ledger_file.h"
#include "machine/run.h"
#include "support/clock.h"

namespace softwarp::machine {
namespace {

constexpr auto kTickNs = static_cast<double>(BusyHistory::kTickNs);

/// The busy share of the newest `count` ticks. Each weighs `decay` times the one after it.
double busy_share(const Load& load, size_t count, double decay) {
  double busy = 0;
  double time = 0;
  double weight = 1;
  for (size_t age = 0; age < count; ++age, weight *= decay) {
    const uint64_t length = age == 0 ? load.now_ns % BusyHistory::kTickNs : BusyHistory::kTickNs;
    // Processes time-share a real card, so their sum is capped at the tick's length.
    busy += weight * static_cast<double>(std::min(load.ticks[load.ticks.size() - 1 - age], length));
    time += weight * static_cast<double>(length);
  }
  return busy / time;
}

double recent_load(const ClientEntry& client, Activity activity) {
  const BusyHistory& record = client.busy.at(static_cast<size_t>(activity));
  Load load{.now_ns = now_ns()};
  record.read_finished(load.now_ns, load.ticks, load.total_ns);
  record.read_running(load.now_ns, load.ticks, load.total_ns);
  return load.recent();
}

}  // namespace

double Load::recent() const { return busy_share(*this, 8, 1); }

double Load::smoothed(double seconds) const {
  return busy_share(*this, ticks.size(), std::exp(-kTickNs / 1e9 / seconds));
}

Ledger::Ledger(const std::string& folder, const std::vector<Card>& cards)
    : file_(std::make_unique<LedgerFile>(folder, cards)) {}

Ledger::~Ledger() = default;

Ledger& Ledger::current() {
  struct Joined {
    const Run* run;
    Ledger ledger;
  };
  static std::atomic<Joined*> joined{nullptr};
  const Run& run = Run::current();
  Joined* seen = joined;
  if (seen != nullptr && seen->run == &run) return seen->ledger;
  std::unique_ptr<Joined> fresh(
      new Joined{&run, Ledger(run.folder(), Machine::from_environment().cards)});
  return (joined.compare_exchange_strong(seen, fresh.get()) ? fresh.release() : seen)->ledger;
}

MemoryUse Ledger::memory(uint32_t card) const {
  const std::scoped_lock lock(*file_);
  file_->reap(card);
  const CardEntry& entry = file_->card(card);
  return {entry.total, entry.used, entry.peak};
}

MemoryUse Ledger::memory_without_reaping(uint32_t card) const {
  const std::scoped_lock lock(*file_);
  const CardEntry& entry = file_->card(card);
  return {entry.total, entry.used, entry.peak};
}

std::vector<MemoryPoint> Ledger::history(uint32_t card) const {
  const std::scoped_lock lock(*file_);
  file_->reap(card);
  return file_->card(card).history.points();
}

std::vector<Client> Ledger::clients(uint32_t card) const {
  const std::scoped_lock lock(*file_);
  file_->reap(card);
  std::vector<Client> clients;
  for (const ClientEntry& entry : file_->clients()) {
    if (entry.pid == 0 || entry.card != card || (entry.contexts == 0 && entry.used == 0)) continue;
    clients.push_back({entry.pid, entry.used, entry.peak, recent_load(entry, Activity::Kernels),
                       recent_load(entry, Activity::Copies)});
  }
  std::ranges::sort(clients, {}, &Client::pid);
  return clients;
}

Load Ledger::load(uint32_t card, Activity activity) const {
  const auto which = static_cast<size_t>(activity);
  const std::scoped_lock lock(*file_);
  file_->reap(card);
  Load load{.now_ns = now_ns()};
  file_->card(card).busy.at(which).read_finished(load.now_ns, load.ticks, load.total_ns);
  for (const ClientEntry& client : file_->clients()) {
    if (client.pid == 0 || client.card != card) continue;
    client.busy.at(which).read_running(load.now_ns, load.ticks, load.total_ns);
  }
  return load;
}

uint64_t Ledger::start_ns() const { return file_->start_ns(); }

}  // namespace softwarp::machine
