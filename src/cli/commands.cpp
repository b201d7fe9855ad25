#include "cli/commands.h"

#include "cli/environment.h"
#include "machine/machine.h"
#include "support/environment.h"
#include "support/error.h"

namespace softwarp::cli {
namespace {

std::string shell_quote(std::string_view text) {
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? std::string(R"('\'')") : std::string(1, c);
  return quoted + "'";
}

}  // namespace

void refuse_arguments(const Options& options) {
  if (!options.command.empty()) {
    throw Error(Status::InvalidValue, "unexpected argument '{}'; see softwarp --help",
                options.command.front());
  }
}

int print_environment(const Options& options) {
  refuse_arguments(options);
  for (const auto& [name, value] : run_environment(options.settings)) {
    fmt::print("export {}={}\n", name, shell_quote(value));
  }
  return 0;
}

int print_gpus(const Options& options) {
  refuse_arguments(options);
  const auto given = options.settings.find(env::kGpu.name);
  const std::string_view spec =
      given == options.settings.end() ? machine::kDefaultSpec : std::string_view(given->second);

  fmt::print("{:<10} {:<32} {:>7} {:>4} {:>11}\n", "PROFILE", "NAME", "COMPUTE", "SMS", "MEMORY");
  for (const std::string& id : machine::builtin_profile_ids()) {
    const machine::Profile profile = machine::load_profile(id);
    fmt::print("{:<10} {:<32} {:>5}.{} {:>4} {:>7} MiB\n", profile.id, profile.name, profile.major,
               profile.minor, profile.multiprocessors, profile.installed_bytes() >> 20);
  }

  fmt::print("\nA run with --gpu {} sees:\n", spec);
  for (const machine::Card& card : machine::parse_spec(spec)) {
    fmt::print("GPU {}: {} (UUID: {})\n", card.index, card.profile.name, card.uuid_text());
  }
  return 0;
}

}  // namespace softwarp::cli
