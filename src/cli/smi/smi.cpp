#include "cli/smi/smi.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <thread>

#include "cli/smi/query.h"
#include "cli/smi/request.h"
#include "machine/run.h"
#include "support/environment.h"
#include "support/error.h"
#include "support/message.h"
#include "support/text.h"

namespace softwarp::cli::smi {
namespace {

/// The exit status that nvidia-smi's manual gives for a failed look-up.
constexpr int kNotFound = 6;

/// The latest of the user's runs, or the one that `starter` started.
std::optional<machine::RunDescription> choose_run(std::optional<uint32_t> starter) {
  std::vector<machine::RunDescription> runs = machine::live_runs();
  std::erase_if(
      runs, [&](const auto& run) { return starter && std::cmp_not_equal(run.starter, *starter); });
  if (runs.empty()) return std::nullopt;
  std::ranges::sort(runs, {}, &machine::RunDescription::start_ns);
  for (const machine::RunDescription& other : std::span(runs).first(runs.size() - 1)) {
    print_message(fmt::format("showing the latest run; for that with {}, add --run={}", other.spec,
                              other.starter));
  }
  return runs.back();
}

const machine::Card* find_card(const std::vector<machine::Card>& cards, std::string_view id) {
  const auto found = std::ranges::find_if(cards, [&](const machine::Card& card) {
    return parse_number(id) == card.index || machine::PciAddress::parse(id) == card.pci ||
           lower_case(id) == lower_case(card.uuid_text());
  });
  return found == cards.end() ? nullptr : &*found;
}

template <class Predicate>
int show(const Request& request, const std::vector<machine::Card>& cards,
         const machine::Ledger& ledger, Predicate run_is_alive) {
  std::optional<Query> query;
  if (request.subject) query.emplace(*request.subject, request.fields, request.format);
  std::vector<const machine::Card*> chosen;
  if (request.ids) {
    for (const auto id : split(*request.ids, ',')) chosen.push_back(find_card(cards, id));
  } else {
    for (const machine::Card& card : cards) chosen.push_back(&card);
  }
  if (std::ranges::count(chosen, nullptr) != 0) {
    print_message(fmt::format("no card matches '{}'; -L lists them", *request.ids));
    return kNotFound;
  }

  if (query) query->print_header();
  do {
    Snapshots now;
    for (const machine::Card* card : chosen) {
      now.push_back({*card, cards.size(), ledger.memory(card->index),
                     machine::read_sensors(ledger, *card), ledger.clients(card->index)});
    }
    query ? query->print_rows(now) : request.view(now);
    if (!request.period || std::fflush(stdout) != 0) break;
    std::this_thread::sleep_for(*request.period);
  } while (run_is_alive());
  return 0;
}

}  // namespace

int run(std::span<char*> arguments) {
  const std::optional<Request> request = parse_request(arguments);
  if (!request) return 0;
  if (!request->starter && env::kRun.find() != nullptr) {
    const std::vector<machine::Card> cards = machine::Machine::from_environment().cards;
    return show(*request, cards, machine::Ledger::current(), [] { return true; });
  }

  // From outside, this process does not join the run, so it does not keep the run's folder alive.
  const auto watched = choose_run(request->starter);
  if (!watched) {
    print_message("found no such run of yours; start one with `softwarp run`");
    return kNotFound;
  }
  static_cast<void>(chdir(watched->directory.c_str()));
  const std::vector<machine::Card> cards = machine::parse_spec(watched->spec);
  return show(*request, cards, machine::Ledger(watched->folder, cards), [&] {
    return std::ranges::count(machine::live_runs(), watched->folder,
                              &machine::RunDescription::folder) != 0;
  });
}

}  // namespace softwarp::cli::smi
