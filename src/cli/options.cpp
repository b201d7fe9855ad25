#include "cli/options.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <string_view>
#include <vector>

#include "machine/machine.h"
#include "observe/report/allow_list.h"
#include "observe/report/output.h"
#include "observe/report/reporter.h"
#include "observe/report/suppressions.h"
#include "observe/report/trace_owner.h"
#include "support/environment.h"
#include "support/error.h"
#include "support/flags.h"
#include "support/text.h"

namespace softwarp::cli {
namespace {

/// A flag, and the variable that passes its value on to the program.
struct Setting {
  std::vector<const char*> spellings;
  const env::Variable* variable;
  /// Returns the value in its canonical form, or throws an Error that names `source`.
  std::function<std::string(std::string_view source, std::string_view value)> validate;
  int argument = required_argument;
  const char* implied = "1";  ///< The value of a flag that is given without one.
};

Setting switch_setting(const char* flag, const env::Switch& variable) {
  const auto validate = [](std::string_view source, std::string_view value) {
    return std::string(env::Switch::validate(source, value));
  };
  return {{flag}, &variable, validate, no_argument};
}

Setting choice_setting(const char* flag, const env::Choice& variable) {
  return {{flag}, &variable, [&variable](std::string_view source, std::string_view value) {
            return std::string(variable.validate(source, value));
          }};
}

Setting seed_setting(const char* flag, const env::Seed& variable) {
  const auto validate = [](std::string_view source, std::string_view value) {
    return std::to_string(env::Seed::validate(source, value));
  };
  return {{flag}, &variable, validate, optional_argument, "random"};
}

/// Tells a seed, even a bad one such as -1 or 0x1f, from the command or the flag that may follow.
bool looks_like_seed(std::string_view word) {
  const size_t start = word.find_first_not_of("+-");
  return word == "random" || (start != word.npos && word.find_first_of("0123456789") == start &&
                              word.find_first_not_of("0123456789abcdefx+-.,_") == word.npos);
}

Setting text_setting(std::vector<const char*> spellings, const env::Variable& variable,
                     std::string (*check)(std::string_view value)) {
  return {std::move(spellings), &variable,
          [check](std::string_view source, std::string_view value) {
            try {
              return check(value);
            } catch (const Error& error) {
              throw Error(error.status(), "{}: {}", source, error.message());
            }
          }};
}

/// Makes the paths of profiles absolute, because the program may change its directory.
std::string check_gpu(std::string_view spec) {
  static_cast<void>(machine::parse_spec(spec));
  std::string result;
  for (const std::string_view item : split(spec, ',')) {
    const bool is_path = item.find_first_of("/.") != std::string::npos;
    if (!result.empty()) result += ',';
    result += is_path ? std::filesystem::absolute(item).string() : std::string(item);
  }
  static_cast<void>(machine::parse_spec(result));
  return result;
}

std::string check_report(std::string_view value) {
  require(!value.empty(), "the path is empty");
  std::string path = std::filesystem::absolute(value);
  observe::check_writable(path);
  return path;
}

std::string check_suppressions(std::string_view value) {
  require(!value.empty(), "the path is empty");
  std::string path = std::filesystem::absolute(value);
  static_cast<void>(observe::Suppressions(path));
  return path;
}

/// The settings that `run` and `trace` share.
std::vector<Setting> output_settings(std::vector<const char*> trace_spellings) {
  return {text_setting(std::move(trace_spellings), env::kTrace, observe::check_trace_path),
          choice_setting("--log", env::kLog), switch_setting("--quiet", env::kQuiet),
          switch_setting("--record-arguments", env::kRecordArguments)};
}

std::string unknown_flag(std::string_view word) {
  return fmt::format("unknown flag '{}'; see softwarp --help", word);
}

Options read_flags(std::span<char*> arguments, const std::vector<Setting>& settings) {
  Options options;
  std::vector<Flag> flags{
      {{"-h", "--help"}, no_argument, [&](std::string_view, const char*) { options.help = true; }}};
  for (const Setting& setting : settings) {
    const auto store = [&options, &setting](std::string_view flag, const char* value) {
      std::string& stored = options.settings[setting.variable->name];
      if (setting.variable != &env::kAllow) stored.clear();  // Only --allow accumulates.
      if (!stored.empty()) stored += ',';
      stored += setting.validate(flag, value != nullptr ? value : setting.implied);
    };
    flags.push_back({setting.spellings, setting.argument, store, looks_like_seed});
  }
  const auto command = parse_flags(arguments, flags, Operands::EndFlags, unknown_flag);
  options.command = arguments.last(command.size());
  return options;
}

/// Takes `setting` from `variable`, unless it has a value already.
void read_variable(const Setting& setting, const env::Variable& variable, Options& options) {
  if (variable.text().empty() || options.settings.contains(setting.variable->name)) return;
  options.settings[setting.variable->name] = setting.validate(variable.name, variable.text());
}

/// In a nested run, a path that the outer run's report uses is left to that run.
void read_report_variables(const Setting& report, Options& options) {
  const auto outer = observe::Reporter::inherited();
  for (const env::Variable& variable : observe::kPathVariables) {
    if (outer && outer->pid != getpid() && outer->path == variable.text()) continue;
    read_variable(report, variable, options);
  }
}

void read_fakegpu_variables(const Setting& gpu, Options& options) {
  const bool given = env::kFakeGpuProfiles.find() != nullptr ||
                     env::kFakeGpuProfile.find() != nullptr ||
                     env::kFakeGpuDeviceCount.find() != nullptr;
  if (!given || options.settings.contains(env::kGpu.name)) return;
  options.settings[env::kGpu.name] =
      gpu.validate("FAKEGPU_PROFILE(S)", machine::spec_from_environment());
}

void refuse_shared_path(const Variables& settings) {
  const auto report = settings.find(env::kReport.name);
  const auto sarif = settings.find(env::kSarif.name);
  if (report == settings.end() || sarif == settings.end()) return;
  require(std::filesystem::path(report->second).lexically_normal() !=
              std::filesystem::path(sarif->second).lexically_normal(),
          "--sarif would overwrite the report {}", report->second);
}

}  // namespace

Options parse_trace_options(std::span<char*> arguments) {
  const std::vector<Setting> settings = output_settings({"--trace", "-o"});
  Options options = read_flags(arguments, settings);
  if (options.help) return options;
  for (const Setting& setting : settings) read_variable(setting, *setting.variable, options);
  return options;
}

Options parse_options(std::span<char*> arguments) {
  const Setting gpu = text_setting({"--gpu"}, env::kGpu, check_gpu);
  const Setting report = text_setting({"--report"}, env::kReport, check_report);
  std::vector<Setting> settings = output_settings({"--trace"});
  settings.insert(
      settings.end(),
      {gpu, report, switch_setting("--dry", env::kDry), switch_setting("--check", env::kCheck),
       switch_setting("--exact", env::kExact), switch_setting("--strict", env::kStrict),
       choice_setting("--engine", env::kEngine), choice_setting("--torch", env::kTorch),
       seed_setting("--shuffle", env::kShuffle),
       text_setting({"--sarif"}, env::kSarif, check_report),
       text_setting({"--suppress"}, env::kSuppress, check_suppressions),
       text_setting({"--allow"}, env::kAllow, observe::check_allow_list)});

  Options options = read_flags(arguments, settings);
  if (options.help) return options;
  read_report_variables(report, options);
  for (const Setting& setting : settings) {
    if (setting.variable != &env::kReport) read_variable(setting, *setting.variable, options);
  }
  read_fakegpu_variables(gpu, options);
  refuse_shared_path(options.settings);
  return options;
}

}  // namespace softwarp::cli
