#pragma once

#include <cstdio>

#include "cli/options.h"

// The subcommands. Each returns the exit status, or throws Error for wrong usage.
namespace softwarp::cli {

/// Throws if a subcommand that takes only flags was given other arguments.
void refuse_arguments(const Options& options);

/// Supervises the command, writes the report, and ends as the command did.
int run(const Options& options);

/// Runs a command on NVIDIA's own libraries, and records its calls.
int trace(const Options& options);

/// `arguments` is the tail of argv, from the subcommand's name on.
int show_report(std::span<char*> arguments);

int doctor(const Options& options);

/// For doctor(): runs a kernel that sums the squares from 1 to kProbeThreads, and prints the sum.
int probe(const Options& options);
inline constexpr const char* kProbeCommand = "probe";
inline constexpr unsigned kProbeThreads = 1000;

int print_environment(const Options& options);

int print_gpus(const Options& options);

int print_help(std::FILE* stream = stdout);

}  // namespace softwarp::cli
