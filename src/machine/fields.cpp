#include "machine/fields.h"

#include <yaml-cpp/yaml.h>

#include <algorithm>

#include "machine/text.h"
#include "support/error.h"

namespace softwarp::machine {
namespace {

std::string describe(const YAML::Node& value) {
  if (value.IsScalar()) return fmt::format("'{}'", value.Scalar());
  if (value.IsSequence()) return fmt::format("a list of {}", value.size());
  return value.IsMap() ? "a section" : "nothing";
}

std::string section_of(const std::string& name) {
  const size_t dot = name.find('.');
  return dot == std::string::npos ? std::string() : name.substr(0, dot);
}

}  // namespace

Fields::Fields(std::string_view text, std::string_view file) : file_(file) {
  YAML::Node root;
  try {
    root = YAML::Load(std::string(text));
  } catch (const YAML::Exception& error) {
    fail_at(std::max(error.mark.line, 0) + 1, fmt::format("not valid YAML: {}", error.msg));
  }
  if (!root.IsMap()) fail_at(1, "expected lines of the form 'field: value'");
  add(root, "");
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
    if (!value.IsMap()) {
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
