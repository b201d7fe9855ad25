#include "machine/fields.h"

#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <ranges>

#include "support/error.h"
#include "support/text.h"

namespace softwarp::machine {
namespace {

std::string describe(const YAML::Node& value) {
  if (value.IsScalar()) return fmt::format("'{}'", value.Scalar());
  if (value.IsSequence()) return fmt::format("a list of {}", value.size());
  return value.IsMap() ? "a section" : "nothing";
}

/// YAML allows a lone carriage return as a line break, but yaml-cpp does not.
std::string with_line_feeds(std::string_view text) {
  std::string result(text);
  if (result.find('\n') == std::string::npos) std::ranges::replace(result, '\r', '\n');
  return result;
}

/// The mistakes that an editor does not show, and that yaml-cpp's messages do not name.
std::string_view likely_cause(std::string_view text) {
  if (trim(text).starts_with("```")) return "; remove the lines of backticks";
  if (text.find("\n\t") != std::string_view::npos) return "; indent with spaces, not tabs";
  if (text.find("\xc2\xa0") != std::string_view::npos) return "; replace the no-break spaces";
  return "";
}

std::string section_of(const std::string& name) {
  const size_t dot = name.find('.');
  return dot == std::string::npos ? std::string() : name.substr(0, dot);
}

}  // namespace

Fields::Fields(std::string_view text, std::string_view file) : file_(file) {
  std::vector<YAML::Node> documents;
  try {
    documents = YAML::LoadAll(with_line_feeds(text));
  } catch (const YAML::DeepRecursion& error) {
    fail_at(error.mark.line + 1, "nested too deeply; a profile has only sections and fields");
  } catch (const YAML::Exception& error) {
    const int line = std::max(error.mark.line, 0) + 1;
    fail_at(line, fmt::format("not valid YAML: {}{}", error.msg, likely_cause(text)));
  }
  if (documents.empty() || !documents.front().IsMap()) {
    fail_at(1, "expected lines of the form 'field: value'");
  }
  for (const YAML::Node& extra : documents | std::views::drop(1)) {
    if (!extra.IsNull()) fail_at(extra.Mark().line + 1, "a profile is one YAML document");
  }
  add(documents.front(), "");
}

// NOLINTNEXTLINE(misc-no-recursion): sections do not nest, so this goes one level down.
void Fields::add(const YAML::Node& map, const std::string& prefix) {
  for (const auto& entry : map) {
    const int line = entry.first.Mark().line + 1;
    if (!entry.first.IsScalar()) fail_at(line, "expected the name of a field");
    const std::string name = prefix + entry.first.Scalar();
    const bool section = prefix.empty() && entry.second.IsMap();
    const auto [field, added] = fields_.try_emplace(name, Field{entry.second, line, section});
    if (!added) {
      fail_at(line, fmt::format("{}: already given on line {}", name, field->second.line));
    }
    if (section) add(entry.second, name + ".");
  }
}

const YAML::Node* Fields::find(const std::string& name) {
  const auto found = fields_.find(name);
  if (found != fields_.end()) {
    found->second.read = true;
    return &found->second.value;
  }
  if (const auto section = fields_.find(section_of(name)); section != fields_.end()) {
    const YAML::Node& value = section->second.value;
    section->second.read = true;
    if (!value.IsMap() && !value.IsNull()) {
      fail(section->first, fmt::format("expected indented fields, found {}", describe(value)));
    }
  }
  missing_.push_back(name);
  return nullptr;
}

std::string Fields::text(const std::string& name) {
  const YAML::Node* value = find(name);
  if (value == nullptr) return {};
  if (!value->IsScalar() || trim(value->Scalar()).empty()) {
    fail(name, fmt::format("expected text, found {}", describe(*value)));
  }
  return std::string(trim(value->Scalar()));
}

std::vector<std::string> Fields::texts(const std::string& name) {
  const YAML::Node* value = find(name);
  if (value == nullptr) return {};
  if (value->IsScalar()) return {value->Scalar()};
  if (!value->IsSequence()) fail(name, fmt::format("expected a list, found {}", describe(*value)));
  std::vector<std::string> items;
  for (const auto& item : *value) {
    if (!item.IsScalar()) fail(name, "expected lines of text; put one that holds ': ' in quotes");
    items.push_back(item.Scalar());
  }
  return items;
}

bool Fields::flag(const std::string& name) {
  const YAML::Node* value = find(name);
  bool result = false;
  if (value != nullptr && !YAML::convert<bool>::decode(*value, result)) {
    fail(name, fmt::format("expected true or false, found {}", describe(*value)));
  }
  return result;
}

uint32_t Fields::to_number(const std::string& name, const YAML::Node& value, uint32_t least,
                           uint32_t most) const {
  std::optional<uint32_t> result;
  if (value.IsScalar()) {
    const std::string digits = lower_case(trim(value.Scalar()));
    result = digits.starts_with("0x") ? parse_number(digits.substr(2), 16) : parse_number(digits);
  }
  if (!result || *result < least || *result > most) {
    fail(name, fmt::format("expected a whole number from {} to {}, found {}", least, most,
                           describe(value)));
  }
  return *result;
}

uint32_t Fields::number(const std::string& name, uint32_t least, uint32_t most) {
  const YAML::Node* value = find(name);
  return value == nullptr ? least : to_number(name, *value, least, most);
}

Dim3 Fields::dimensions(const std::string& name, uint32_t most) {
  const YAML::Node* value = find(name);
  if (value == nullptr) return {};
  if (!value->IsSequence() || value->size() != 3) {
    fail(name, fmt::format("expected [x, y, z], found {}", describe(*value)));
  }
  const auto axis = [&](size_t index) { return to_number(name, (*value)[index], 1, most); };
  return {axis(0), axis(1), axis(2)};
}

void Fields::finish() const {
  for (const auto& [name, field] : fields_) {
    if (field.read) continue;
    fail(name, missing_.empty()
                   ? std::string("no such field")
                   : fmt::format("no such field (and {} is missing)", missing_.front()));
  }
  if (!missing_.empty()) fail(missing_.front(), "this field is missing");
}

void Fields::fail(const std::string& name, std::string_view problem) const {
  auto found = fields_.find(name);
  if (found == fields_.end()) found = fields_.find(section_of(name));
  fail_at(found == fields_.end() ? 1 : found->second.line, fmt::format("{}: {}", name, problem));
}

void Fields::fail_at(int line, std::string_view problem) const {
  throw Error(Status::InvalidValue, "{}:{}: {}", file_, line, problem);
}

}  // namespace softwarp::machine
