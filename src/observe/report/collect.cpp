#include "observe/report/collect.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <map>
#include <string_view>

#include "machine/ledger.h"
#include "observe/report/dry_run.h"
#include "support/clock.h"
#include "support/environment.h"

namespace softwarp::observe {
namespace {

constexpr CardKey kIndexMask = 0xff;
static_assert(machine::kMaxCards <= kIndexMask);

/// Reads a row's text field by field.
class Fields {
 public:
  explicit Fields(const Row& row)
      : rest_(row.text.empty() ? std::string_view(kOthers) : row.text) {}

  std::string text() {
    const std::string_view field = rest_.substr(0, rest_.find('\n'));
    rest_.remove_prefix(std::min(field.size() + 1, rest_.size()));
    return std::string(field);
  }
  uint64_t number() { return std::strtoull(text().c_str(), nullptr, 10); }
  [[nodiscard]] std::string rest() const { return std::string(rest_); }

 private:
  std::string_view rest_;
};

constexpr std::array kFindingFields{
    &Finding::kind,        &Finding::message, &Finding::kernel,     &Finding::source,
    &Finding::block,       &Finding::thread,  &Finding::allocation, &Finding::allocated_at,
    &Finding::launched_at, &Finding::other,   &Finding::missing};

Finding read_finding(const Row& row) {
  Fields fields(row);
  Finding finding{"", row.kind == Kind::Warning ? "warning" : "error"};
  for (const auto field : kFindingFields) finding.*field = fields.text();
  finding.count = row.count;
  return finding;
}

Refusal read_refusal(const Row& row) {
  Fields fields(row);
  Refusal refusal{fields.text(), fields.text(), fields.rest(), row.count};
  if (refusal.name.empty()) refusal.name = refusal.function;
  refusal.dropped = row.kind == Kind::DroppedWork || row.kind == Kind::AllowedWork;
  refusal.allowed = row.kind == Kind::AllowedQuery || row.kind == Kind::AllowedWork;
  return refusal;
}

Fault read_fault(const Row& row) {
  if (row.text.empty()) return {0, 0, kOthers, row.count};
  Fields fields(row);
  return {fields.number(), fields.number(), fields.rest(), row.count};
}

/// A field of a row that has several long ones.
std::string as_field(std::string_view text) {
  std::string field = Counters::shortened(std::string(text));
  std::ranges::replace(field, '\n', ' ');
  return field;
}

uint64_t whole(double amount) { return static_cast<uint64_t>(std::min(amount, 0x1p63)); }

void add_row(DeviceReport& device, const Row& row) {
  Fields fields(row);
  const Traffic traffic{row.count, whole(row.amount)};
  switch (row.kind) {
    case Kind::Card:
      device.index = row.card & kIndexMask;
      device.uuid = fields.text();
      device.total_memory = fields.number();
      device.name = fields.rest();
      break;
    case Kind::Allocation: device.allocations[fields.rest()] = traffic; break;
    case Kind::Free: device.frees[fields.rest()] = traffic; break;
    case Kind::Copy: device.copies[fields.rest()] = traffic; break;
    case Kind::Failure:
      device.failed_requests.push_back(
          {fields.text(), fields.number(), fields.number(), row.count, whole(row.amount)});
      break;
    case Kind::Kernel:
      device.kernels.push_back({fields.rest(), row.count});
      device.kernel_launches += row.count;
      break;
    case Kind::LibraryLaunch: device.library_launches = row.count; break;
    case Kind::Collective:
      device.collectives.push_back(
          {fields.text(), fields.number(), fields.number(), traffic.count, traffic.bytes});
      break;
    case Kind::Gemm:
      device.gemms.push_back({fields.text(), fields.number(), fields.number(), fields.number(),
                              fields.number(), row.count, row.amount});
      device.gemm_flops += row.amount;
      break;
    default: break;
  }
}

void add_row(Report& report, const Row& row) {
  Fields fields(row);
  switch (row.kind) {
    case Kind::Program: report.processes.push_back({fields.rest(), row.count}); break;
    case Kind::Call: report.library_calls.push_back({fields.rest(), row.count}); break;
    case Kind::Operator: report.bridged_operators.push_back({fields.rest(), row.count}); break;
    case Kind::RefusedQuery:
    case Kind::AllowedQuery:
    case Kind::DroppedWork:
    case Kind::AllowedWork: report.refused_calls.push_back(read_refusal(row)); break;
    case Kind::Fault: report.faults.push_back(read_fault(row)); break;
    case Kind::Finding:
    case Kind::Warning: report.findings.push_back(read_finding(row)); break;
    case Kind::Checked: report.checked = true; break;
    case Kind::Suppressed: report.suppressed.push_back({fields.rest(), row.count}); break;
    case Kind::Note: report.notes.push_back(fields.rest()); break;
    default: break;
  }
}

/// Fills in one machine's memory. Returns when its ledger began.
uint64_t read_ledger(std::map<CardKey, DeviceReport>& devices, const std::string& folder,
                     bool running) {
  std::vector<machine::Card> cards;
  for (const auto& [key, device] : devices) {
    machine::Card& card = cards.emplace_back();
    card.index = device.index;
    card.profile.name = device.name;
    card.profile.memory_bytes = device.total_memory;
  }
  const machine::Ledger ledger(folder, cards);
  for (auto& [key, device] : devices) {
    const machine::MemoryUse use =
        running ? ledger.memory(device.index) : ledger.memory_without_reaping(device.index);
    device.used_memory_peak = use.peak;
    device.used_memory_current = use.used;
  }
  for (auto& [key, device] : devices) {
    for (const machine::MemoryPoint& point : ledger.history(device.index)) {
      device.memory_over_time.emplace_back(std::round(point.seconds * 1e6) / 1e6, point.highest,
                                           point.last);
    }
  }
  return ledger.start_ns();
}

void sort_by_count(std::vector<Count>& counts) {
  std::ranges::stable_sort(counts, std::greater{}, &Count::count);
}

}  // namespace

CardKey add_cards(Counters& counters, const std::vector<machine::Card>& cards) {
  std::vector<std::string> texts;
  std::string all;
  for (const machine::Card& card : cards) {
    all += texts.emplace_back(
        fmt::format("{}\n{}\n{}", card.uuid_text(), card.profile.memory_bytes, card.profile.name));
  }
  const CardKey first = (std::hash<std::string>{}(all) | 1U) << 8;
  for (size_t i = 0; i < texts.size(); ++i) counters.add(Kind::Card, first + i, texts[i]);
  return first;
}

void add_finding(Counters& counters, std::string_view key, bool is_warning, uint64_t count,
                 const std::function<Finding()>& make) {
  const auto write = [&](std::string_view /*key*/) {
    const Finding finding = make();
    std::string text;
    for (const auto field : kFindingFields) text.append(as_field(finding.*field)).append("\n");
    return text;
  };
  counters.add(is_warning ? Kind::Warning : Kind::Finding, 0, key, 0, count, write);
}

void add_suppressed(Counters& counters, std::string_view key, std::string_view suppression,
                    uint64_t count) {
  counters.add(Kind::Suppressed, 0, key, 0, count,
               [&](std::string_view /*key*/) { return std::string(suppression); });
}

void add_refusal(Counters& counters, const Refusal& refusal) {
  const Kind kind = refusal.dropped ? (refusal.allowed ? Kind::AllowedWork : Kind::DroppedWork)
                                    : (refusal.allowed ? Kind::AllowedQuery : Kind::RefusedQuery);
  counters.add(kind, 0,
               fmt::format("{}\n{}\n{}", as_field(refusal.function), as_field(refusal.name),
                           as_field(refusal.message)),
               0, refusal.count);
}

Report collect(Counters& counters, const std::string& folder, Ending ending) {
  if (std::ranges::count(counters.rows(), Kind::Card, &Row::kind) == 0) {
    add_cards(counters, machine::Machine::from_environment().cards);
  }
  Report report;
  report.ending = std::move(ending);
  report.checked = env::kCheck.is_on();
  // A process may have chosen other cards than the run's, and so be on a machine of its own.
  std::map<CardKey, std::map<CardKey, DeviceReport>> machines;
  bool dry = false;
  uint64_t read_backs = 0;
  for (const Row& row : counters.rows()) {
    if (row.kind == Kind::Program && row.amount != 0) dry = true;
    if (row.kind == Kind::ReadBack) read_backs = row.count;
    if (row.card == 0) {
      add_row(report, row);
    } else {
      add_row(machines[row.card & ~kIndexMask][row.card], row);
    }
  }
  for (auto& [key, devices] : machines) {
    const uint64_t start = read_ledger(devices, folder, report.ending.state == "running");
    const double seconds = std::ceil(static_cast<double>(now_ns() - start) / 1e3) / 1e6;
    report.seconds = std::max(report.seconds, seconds);
    for (auto& [card, device] : devices) {
      sort_by_count(device.kernels);
      std::ranges::stable_sort(device.gemms, std::greater{}, &Gemm::flops);
      report.devices.push_back(std::move(device));
    }
  }
  std::ranges::stable_sort(report.findings, {}, &Finding::severity);
  sort_by_count(report.library_calls);
  sort_by_count(report.bridged_operators);
  if (dry) report.dry = assess_dry_run(report, read_backs);
  return report;
}

}  // namespace softwarp::observe
