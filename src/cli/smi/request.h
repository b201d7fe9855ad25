#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "cli/smi/query.h"
#include "cli/smi/tables.h"

namespace softwarp::cli::smi {

/// What nvidia-smi's command line asks for.
struct Request {
  void (*view)(const Snapshots&) = print_summary;
  std::optional<Query::Subject> subject;  ///< If set, CSV is printed instead of `view`.
  std::string_view fields;
  std::string_view format = "csv";
  std::optional<std::string_view> ids;
  std::optional<std::chrono::milliseconds> period;
  std::optional<uint32_t> starter;  ///< The process that started the run to watch.
};

/// Returns nothing if the arguments ask for help or the version, which is then printed. Throws
/// Error.
std::optional<Request> parse_request(std::span<char*> arguments);

}  // namespace softwarp::cli::smi
