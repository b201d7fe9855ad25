#include "observe/report/report.h"

#include <filesystem>
#include <optional>

#include "cli/commands.h"
#include "observe/report/output.h"
#include "support/error.h"
#include "support/flags.h"
#include "support/message.h"

namespace softwarp::cli {
namespace {

constexpr const char* kUsage = "write it as: softwarp report FILE [--html OUT]";

std::string unexpected_argument(std::string_view word) {
  return fmt::format("unexpected argument '{}'; {}", word, kUsage);
}

}  // namespace

int show_report(std::span<char*> arguments) {
  std::optional<std::string> page;
  bool help = false;
  const std::vector<Flag> flags{
      {{"--html"}, required_argument, [&](std::string_view, const char* path) { page = path; }},
      {{"-h", "--help"}, no_argument, [&](std::string_view, const char*) { help = true; }}};
  const auto files = parse_flags(arguments, flags, Operands::MayPrecedeFlags, unexpected_argument);
  if (help) return print_help();
  require(page != "", "--html needs a value");
  require(!files.empty(), "report needs a file; {}", kUsage);
  if (files.size() > 1) throw Error(Status::InvalidValue, "{}", unexpected_argument(files[1]));
  const std::string file = files.front();

  const observe::Report report = observe::read_report(file);
  if (page) {
    if (std::error_code absent; std::filesystem::equivalent(file, *page, absent)) {
      throw Error(Status::InvalidValue, "--html would overwrite the report {}", file);
    }
    observe::write_file(*page, observe::to_html(report));
    return 0;
  }
  for (const std::string& line : observe::summarize(report)) fmt::print("{}\n", printable(line));
  return 0;
}

}  // namespace softwarp::cli
