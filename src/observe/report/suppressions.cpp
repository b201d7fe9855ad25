#include "observe/report/suppressions.h"

#include <fcntl.h>

#include <algorithm>

#include "machine/yaml_text.h"
#include "observe/report/allow_list.h"
#include "observe/report/finding_kinds.h"
#include "observe/report/frames.h"
#include "support/descriptor.h"
#include "support/error.h"
#include "support/message.h"
#include "support/text.h"

namespace softwarp::observe {
namespace {

constexpr size_t kLargestFile = 256 << 10;
constexpr size_t kLongestLine = 4096;
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

std::string read_text(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  const auto status = file ? file.status() : std::nullopt;
  if (!status) throw Error(Status::FileNotFound, "cannot read {}: {}", path, system_reason());
  require(S_ISREG(status->st_mode), "{} is not a regular file, which every process could read",
          path);
  const auto bytes = file.read(kLargestFile + 1);
  if (!bytes) throw Error(Status::FileNotFound, "cannot read {}: {}", path, system_reason());
  require(bytes->size() <= kLargestFile, "{} is larger than 256 KiB, the limit for suppressions",
          path);
  std::string text = machine::yaml::normalized_text(*bytes);
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\r') text[i] = text[i + 1] == '\n' ? ' ' : '\n';
  }
  return text;
}

/// A '#' within a word belongs to a name, as in "{lambda()#1}".
std::string_view without_comment(std::string_view line) {
  if (line.starts_with('#')) return {};
  return trim(line.substr(0, std::min(line.find(" #"), line.find("\t#"))));
}

std::string kind_names() {
  std::string names;
  for (const FindingKind& kind : kFindingKinds) names.append(kind.name).append(", ");
  return names;
}

/// A finding outside any kernel, such as a leak, goes by the functions on its call stacks.
std::vector<std::string_view> names_of(const Finding& finding) {
  if (!finding.kernel.empty()) return {finding.kernel};
  std::vector<std::string_view> names;
  for (const std::string* stack : {&finding.source, &finding.launched_at, &finding.allocated_at}) {
    for (const Frame& frame : frames_in(*stack)) names.push_back(frame.function);
  }
  return names;
}

}  // namespace

Suppressions::Suppressions(const std::string& path) {
  const std::string text = read_text(path);
  size_t number = 0;
  for (const std::string_view whole : split(text, '\n')) {
    ++number;
    try {
      require(whole.size() <= kLongestLine, "the line is longer than {} bytes", kLongestLine);
      const std::string_view line = without_comment(whole);
      if (!line.empty()) suppressions_.push_back(parse(line));
    } catch (const Error& error) {
      throw Error(Status::InvalidValue, "{}:{}: {}", path, number, error.message());
    }
  }
}

Suppressions::Suppression Suppressions::parse(std::string_view line) {
  const size_t colon = line.find(':');
  require(colon != std::string_view::npos && !line.substr(colon).starts_with("::"),
          "expected KIND:NAME, such as race:reduce, but found '{}'", line);
  const std::string_view kind = trim(line.substr(0, colon));
  const std::string_view name = trim(line.substr(colon + 1));
  require(kind == "*" || find_kind(kind) != nullptr, "unknown kind '{}'; expected {}or *", kind,
          kind_names());
  require(!name.empty(), "a name must follow '{}:'; write * for any", kind);
  return {std::string(kind), demangle(check_allow_list(name))};
}

std::optional<std::string> Suppressions::match(const Finding& finding,
                                               std::string_view other_name) const {
  std::vector<std::string_view> names = names_of(finding);
  names.push_back(other_name);
  for (const Suppression& each : suppressions_) {
    if (each.kind != "*" && each.kind != finding.kind) continue;
    const auto matches = [&](std::string_view name) { return is_allowed(each.name, name); };
    if (each.name == "*" || std::ranges::any_of(names, matches)) return each.kind + ":" + each.name;
  }
  return std::nullopt;
}

}  // namespace softwarp::observe
