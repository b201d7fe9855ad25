#pragma once

#include "cli/options.h"

// The subcommands. Each returns the exit status, or throws Error for wrong usage.
namespace softwarp::cli {

/// Becomes the command, which so inherits the process id, the terminal and the signals.
int run(const Options& options);

int print_environment(const Options& options);

int print_gpus(const Options& options);

}  // namespace softwarp::cli
