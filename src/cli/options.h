#pragma once

#include <map>
#include <span>
#include <string>

namespace softwarp::cli {

/// Environment variables by name.
using Variables = std::map<std::string, std::string>;

/// The arguments of a subcommand.
struct Options {
  Variables settings;        ///< The SOFTWARP_* variable of each flag that is given or inherited.
  std::span<char*> command;  ///< What follows the flags. It is followed by argv's null pointer.
  bool help = false;
};

/// `arguments` is the tail of argv, from the subcommand's name on. A flag overrides its variable.
/// Throws Error for a wrong or unsupported flag or value, wherever it comes from.
Options parse_options(std::span<char*> arguments);

/// The same for `softwarp trace`, which has no virtual GPU to set up.
Options parse_trace_options(std::span<char*> arguments);

}  // namespace softwarp::cli
