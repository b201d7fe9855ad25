#pragma once

#include <getopt.h>

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// A table of flags in front of glibc's getopt, for all of Softwarp's programs.
namespace softwarp {

struct Flag {
  /// As they are typed: "--loop-ms", "-lms".
  std::vector<const char*> spellings;
  /// no_argument, required_argument or optional_argument. A value follows '=' or is the next word.
  int argument;
  /// Called for each occurrence, with the spelling that was used. `value` is null if there is none.
  std::function<void(std::string_view spelling, const char* value)> action;
  /// Whether the next word is the value of an optional_argument, and not a flag or an operand.
  bool (*is_value)(std::string_view word) = [](std::string_view word) {
    return !word.starts_with('-');
  };
};

/// Whether the flags end at the first other word, as they must in front of a command.
enum class Operands : bool { EndFlags, MayPrecedeFlags };

/// Runs the flags' actions, and returns the other words. `arguments` is the tail of argv, from the
/// subcommand's name on. Throws Error for a missing value. For any word that looks like a flag and
/// is not in the table, it throws the message that `unknown` returns.
std::vector<char*> parse_flags(std::span<char*> arguments, const std::vector<Flag>& flags,
                               Operands operands, std::string (*unknown)(std::string_view word));

}  // namespace softwarp
