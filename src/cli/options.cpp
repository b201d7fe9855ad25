#include "cli/options.h"

#include <getopt.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "machine/machine.h"
#include "machine/text.h"
#include "support/error.h"

namespace softwarp::cli {
namespace {

/// Checks a value, and returns what to put in the variable. Throws Error.
using Check = std::string (*)(std::string_view value);

struct Flag {
  const char* name;
  const char* variable;
  bool takes_value;
  Check check;
};

bool is_one_of(std::string_view value, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, value) != words.end();
}

/// Makes the paths of profiles absolute, because the program may change its directory.
std::string check_gpu(std::string_view spec) {
  static_cast<void>(machine::parse_spec(spec));
  std::string result;
  for (const std::string_view item : machine::split(spec, ',')) {
    const std::string lower = machine::lower_case(item);
    const bool is_path = lower.find_first_of("/.") != std::string::npos;
    if (!result.empty()) result += ',';
    result += is_path ? std::filesystem::absolute(machine::trim(item)).string() : std::string(item);
  }
  static_cast<void>(machine::parse_spec(result));
  return result;
}

std::string check_switch(std::string_view value) {
  const std::string word = machine::lower_case(value);
  if (is_one_of(word, {"1", "true", "yes", "on"})) return "1";
  if (is_one_of(word, {"0", "false", "no", "off"})) return "0";
  throw Error(Status::InvalidValue, "'{}' is neither 1 nor 0", value);
}

std::string unsupported(std::string_view /*value*/) {
  throw Error(Status::NotSupported, "not supported in this version; leave it out");
}

std::string unsupported_switch(std::string_view value) {
  return check_switch(value) == "0" ? "0" : unsupported(value);
}

std::string check_engine(std::string_view value) {
  if (is_one_of(value, {"auto", "interpreter"})) return std::string(value);
  throw Error(Status::InvalidValue, "'{}' is {}; choose auto or interpreter", value,
              value == "jit" ? "not supported in this version" : "not an engine");
}

std::string check_torch(std::string_view value) {
  if (value == "bridge") return std::string(value);
  throw Error(Status::InvalidValue, "'{}' is {}; choose bridge", value,
              value == "kernels" ? "not supported in this version" : "not a way to run PyTorch");
}

constexpr std::array<Flag, 8> kFlags{{
    {"gpu", "SOFTWARP_GPU", true, check_gpu},
    {"engine", "SOFTWARP_ENGINE", true, check_engine},
    {"torch", "SOFTWARP_TORCH", true, check_torch},
    {"quiet", "SOFTWARP_QUIET", false, check_switch},
    {"dry", "SOFTWARP_DRY", false, unsupported_switch},
    {"check", "SOFTWARP_CHECK", false, unsupported_switch},
    {"report", "SOFTWARP_REPORT", true, unsupported},
    {"trace", "SOFTWARP_TRACE", true, unsupported},
}};

std::string checked(const Flag& flag, std::string_view source, std::string_view value) {
  try {
    return flag.check(value);
  } catch (const Error& error) {
    throw Error(error.status(), "{}: {}", source, error.message());
  }
}

void read_flags(std::span<char*> arguments, Options& options) {
  std::vector<option> table;
  table.reserve(kFlags.size() + 2);
  for (const Flag& flag : kFlags) {
    table.push_back({flag.name, flag.takes_value ? required_argument : no_argument, nullptr, 0});
  }
  table.push_back({"help", no_argument, nullptr, 'h'});
  table.push_back({});

  const auto count = static_cast<int>(arguments.size());
  while (optind < count && !options.help) {
    const std::string_view word = arguments[optind];
    int index = 0;
    const int code = getopt_long(count, arguments.data(), "+:h", table.data(), &index);
    if (code == -1) break;
    if (code == ':') throw Error(Status::InvalidValue, "{} needs a value", word);
    options.help = code == 'h';
    if (options.help) break;

    // An abbreviation would stop working once another flag began the same way.
    const Flag& flag = kFlags.at(index);
    const std::string name = std::string("--") + flag.name;
    if (code != 0 || word.substr(0, word.find('=')) != name) {
      throw Error(Status::InvalidValue, "unknown flag '{}'; see softwarp --help", word);
    }
    options.settings[flag.variable] = checked(flag, name, flag.takes_value ? optarg : "1");
  }
  options.command = arguments.subspan(optind);
}

}  // namespace

Options parse_options(std::span<char*> arguments) {
  Options options;
  read_flags(arguments, options);
  for (const Flag& flag : kFlags) {
    const char* value = std::getenv(flag.variable);
    if (options.help || value == nullptr || *value == '\0') continue;
    if (!options.settings.contains(flag.variable)) {
      options.settings[flag.variable] = checked(flag, flag.variable, value);
    }
  }
  return options;
}

}  // namespace softwarp::cli
