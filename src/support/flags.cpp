#include "support/flags.h"

#include <cstring>
#include <map>

#include "support/error.h"

namespace softwarp {

std::vector<char*> parse_flags(std::span<char*> arguments, const std::vector<Flag>& flags,
                               Operands operands, std::string (*unknown)(std::string_view word)) {
  // getopt(3): '+' stops at an operand, '-' returns it as code 1, and ':' silences the messages.
  std::string letters = operands == Operands::EndFlags ? "+:" : "-:";
  std::vector<option> table;
  std::map<int, std::pair<const Flag*, std::string_view>> by_code;
  for (const Flag& flag : flags) {
    for (const char* spelling : flag.spellings) {
      const char* name = spelling + std::strspn(spelling, "-");
      // A one-letter flag's value may also be joined to it, as in -oFILE.
      const bool is_letter = name[1] == '\0' && flag.argument == required_argument;
      if (is_letter) letters += {*name, ':'};
      const int code = is_letter ? *name : 256 + static_cast<int>(table.size());
      table.push_back({name, flag.argument, nullptr, code});
      by_code[code] = {&flag, spelling};
    }
  }
  table.push_back({});

  std::vector<char*> rest;
  const auto count = static_cast<int>(arguments.size());
  while (optind < count) {
    const std::string_view word = arguments[optind];
    // Unlike getopt_long, this knows long flags with one dash, such as nvidia-smi's -lms.
    const int code =
        getopt_long_only(count, arguments.data(), letters.c_str(), table.data(), nullptr);
    if (code == -1) break;
    if (code == 1) {
      rest.push_back(optarg);
      continue;
    }
    // getopt accepts abbreviations, which would break whenever a similar flag is added.
    const auto found = by_code.find(code == ':' ? optopt : code);
    if (found == by_code.end() || !word.starts_with(found->second.second)) {
      throw Error(Status::InvalidValue, "{}", unknown(word));
    }
    const auto [flag, spelling] = found->second;
    require(code != ':', "{} needs a value", spelling);
    const bool takes_next_word = flag->argument == optional_argument && optarg == nullptr &&
                                 optind < count && flag->is_value(arguments[optind]);
    flag->action(spelling, takes_next_word ? arguments[optind++] : optarg);
  }
  rest.insert(rest.end(), arguments.begin() + optind, arguments.end());
  return rest;
}

}  // namespace softwarp
