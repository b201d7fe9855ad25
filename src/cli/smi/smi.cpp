#include "cli/smi/smi.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <thread>

#include "cli/smi/query.h"
#include "cli/smi/tables.h"
#include "machine/run.h"
#include "support/environment.h"
#include "support/error.h"
#include "support/message.h"
#include "support/text.h"

namespace softwarp::cli::smi {
namespace {

constexpr const char* kHelp =
    R"(Shows the virtual cards of a run: as nvidia-smi inside it, or as softwarp smi from outside.

  -L, --list-gpus               list the cards
  -i, --id=ID,...               only these cards, by index, UUID or PCI address
  -l, --loop[=SECONDS]          repeat, by default every 5 seconds
  -lms, --loop-ms=MILLISECONDS  the same
  --query-gpu=FIELD,...         print CSV; --help-query-gpu lists the fields
  --query-compute-apps=FIELD,...  the same for processes; see --help-query-compute-apps
  --format=csv[,noheader][,nounits]
  topo -m                       print how the cards are joined
  --run=PID                     watch the run that this process started
  --version, --help

Temperature, power and clocks are modelled from the measured load.
)";

/// As nvidia-smi's manual has it.
constexpr int kNotFound = 6;

struct Request {
  void (*view)(const Snapshots&) = print_summary;
  std::optional<Query::Subject> subject;
  std::string_view fields;
  std::string_view format = "csv";
  std::optional<std::string_view> ids;
  std::optional<std::chrono::milliseconds> period;
  std::optional<uint32_t> starter;
};

uint32_t positive_number(std::string_view flag, std::string_view text) {
  const uint32_t number = parse_number(text).value_or(0);
  if (number == 0) {
    throw Error(Status::InvalidValue, "{}: '{}' is not a whole number above 0", flag, text);
  }
  return number;
}

/// Returns nothing if the arguments asked for help, which is then printed.
std::optional<Request> parse(std::span<char*> arguments) {
  Request request;
  for (auto next = arguments.begin(); next != arguments.end();) {
    const std::string_view word = *next++;
    const std::string_view flag = word.substr(0, word.find('='));
    const auto has_value = [&] {
      return flag != word || (next != arguments.end() && **next != '-');
    };
    const auto value = [&]() -> std::string_view {
      if (!has_value()) throw Error(Status::InvalidValue, "{} needs a value", flag);
      return flag != word ? word.substr(flag.size() + 1) : *next++;
    };
    if (word == "-L" || word == "--list-gpus") {
      request.view = print_list;
    } else if (word == "topo" && next != arguments.end() &&
               (*next == std::string_view("-m") || *next == std::string_view("--matrix"))) {
      request.view = print_topology;
      ++next;
    } else if (flag == "-i" || flag == "--id") {
      request.ids = value();
    } else if (flag == "-l" || flag == "--loop") {
      request.period = std::chrono::seconds(has_value() ? positive_number(flag, value()) : 5);
    } else if (flag == "-lms" || flag == "--loop-ms") {
      request.period = std::chrono::milliseconds(positive_number(flag, value()));
    } else if (flag == "--query-gpu" || flag == "--query-compute-apps") {
      request.subject = flag == "--query-gpu" ? Query::Subject::Cards : Query::Subject::Processes;
      request.fields = value();
    } else if (flag == "--format") {
      request.format = value();
    } else if (flag == "--run") {
      request.starter = positive_number(flag, value());
    } else if (word == "--help-query-gpu" || word == "--help-query-compute-apps") {
      Query::print_field_names(word.ends_with("gpu") ? Query::Subject::Cards
                                                     : Query::Subject::Processes);
      return std::nullopt;
    } else if (word == "--version") {
      fmt::print(
          "NVIDIA-SMI version  : {0}\nDRIVER version      : {0}\nCUDA Version        : {1}.{2}\n",
          machine::kDriverVersion, machine::kCudaVersion / 1000, machine::kCudaVersion % 1000 / 10);
      return std::nullopt;
    } else if (word == "-h" || word == "--help") {
      fmt::print("{}", kHelp);
      return std::nullopt;
    } else {
      throw Error(Status::NotSupported, "nvidia-smi's '{}' is not supported; see --help", word);
    }
  }
  return request;
}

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

template <class GoesOn>
int show(const Request& request, const std::vector<machine::Card>& cards,
         const machine::Ledger& ledger, GoesOn run_goes_on) {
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
  } while (run_goes_on());
  return 0;
}

}  // namespace

int run(std::span<char*> arguments) {
  const std::optional<Request> request = parse(arguments);
  if (!request) return 0;
  if (!request->starter && env::kRun.find() != nullptr) {
    const std::vector<machine::Card> cards = machine::Machine::from_environment().cards;
    return show(*request, cards, machine::Ledger::current(), [] { return true; });
  }

  // From outside it is no member, so the run ends as it would have.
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
