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

constexpr const char* kUsage = "write it as: softwarp report FILE [--html OUT] [--sarif OUT]";

std::string unexpected_argument(std::string_view word) {
  return fmt::format("unexpected argument '{}'; {}", word, kUsage);
}

}  // namespace

int show_report(std::span<char*> arguments) {
  std::optional<std::string> page;
  std::optional<std::string> sarif;
  bool help = false;
  const std::vector<Flag> flags{
      {{"--html"}, required_argument, [&](std::string_view, const char* path) { page = path; }},
      {{"--sarif"}, required_argument, [&](std::string_view, const char* path) { sarif = path; }},
      {{"-h", "--help"}, no_argument, [&](std::string_view, const char*) { help = true; }}};
  const auto files = parse_flags(arguments, flags, Operands::MayPrecedeFlags, unexpected_argument);
  if (help) return print_help();
  require(page != "", "--html needs a value");
  require(sarif != "", "--sarif needs a value");
  require(!page || page != sarif, "--html and --sarif need a file each");
  require(!files.empty(), "report needs a file; {}", kUsage);
  if (files.size() > 1) throw Error(Status::InvalidValue, "{}", unexpected_argument(files[1]));
  const std::string file = files.front();

  const observe::Report report = observe::read_report(file);
  const auto save = [&](std::string_view flag, const std::string& path, std::string_view text) {
    std::error_code absent;
    require(!std::filesystem::equivalent(file, path, absent), "{} would overwrite the report {}",
            flag, file);
    observe::write_file(path, text);
  };
  if (page) save("--html", *page, observe::to_html(report));
  if (sarif) save("--sarif", *sarif, observe::to_sarif(report));
  if (page || sarif) return 0;
  for (const std::string& line : observe::summarize(report)) fmt::print("{}\n", printable(line));
  return 0;
}

}  // namespace softwarp::cli
