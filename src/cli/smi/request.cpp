#include "cli/smi/request.h"

#include "support/environment.h"
#include "support/error.h"
#include "support/flags.h"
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

constexpr uint32_t kDefaultLoopSeconds = 5;

uint32_t positive_number(std::string_view flag, std::string_view text) {
  const uint32_t number = parse_number(text).value_or(0);
  if (number == 0) env::throw_invalid_value(flag, text, "a whole number above 0");
  return number;
}

std::string unsupported(std::string_view word) {
  return fmt::format("nvidia-smi's '{}' is not supported; see --help", word);
}

void print_version() {
  fmt::print(
      "NVIDIA-SMI version  : {0}\nDRIVER version      : {0}\nCUDA Version        : {1}.{2}\n",
      machine::kDriverVersion, machine::kCudaVersion / 1000, machine::kCudaVersion % 1000 / 10);
}

}  // namespace

std::optional<Request> parse_request(std::span<char*> arguments) {
  using Subject = Query::Subject;
  Request request;
  bool matrix = false;
  bool answered = false;
  const auto query = [&](Subject subject) {
    return [&request, subject](std::string_view /*flag*/, const char* fields) {
      request.subject = subject;
      request.fields = fields;
    };
  };
  const auto answer = [&](void (*print)()) {
    return [&answered, print](std::string_view /*flag*/, const char* /*value*/) {
      if (!std::exchange(answered, true)) print();
    };
  };
  const std::vector<Flag> flags{
      {{"-L", "--list-gpus"}, no_argument, [&](auto, auto) { request.view = print_list; }},
      {{"-m", "--matrix"}, no_argument, [&](auto, auto) { matrix = true; }},
      {{"-i", "--id"}, required_argument, [&](auto, auto ids) { request.ids = ids; }},
      {{"-l", "--loop"},
       optional_argument,
       [&](auto flag, auto value) {
         request.period = std::chrono::seconds(value != nullptr ? positive_number(flag, value)
                                                                : kDefaultLoopSeconds);
       }},
      {{"-lms", "--loop-ms"},
       required_argument,
       [&](auto flag, auto value) {
         request.period = std::chrono::milliseconds(positive_number(flag, value));
       }},
      {{"--query-gpu"}, required_argument, query(Subject::Cards)},
      {{"--query-compute-apps"}, required_argument, query(Subject::Processes)},
      {{"--format"}, required_argument, [&](auto, auto format) { request.format = format; }},
      {{"--run"},
       required_argument,
       [&](auto flag, auto pid) { request.starter = positive_number(flag, pid); }},
      {{"--help-query-gpu"}, no_argument, answer([] { Query::print_field_names(Subject::Cards); })},
      {{"--help-query-compute-apps"}, no_argument, answer([] {
         Query::print_field_names(Subject::Processes);
       })},
      {{"--version"}, no_argument, answer(print_version)},
      {{"-h", "--help"}, no_argument, answer([] { fmt::print("{}", kHelp); })},
  };
  const auto words = parse_flags(arguments, flags, Operands::MayPrecedeFlags, unsupported);
  if (answered) return std::nullopt;

  // The only subcommand is `topo -m`.
  for (const std::string_view word : words) {
    require(word == "topo" && matrix, "{}", unsupported(word));
    request.view = print_topology;
  }
  require(!matrix || !words.empty(), "{}", unsupported("-m"));
  return request;
}

}  // namespace softwarp::cli::smi
