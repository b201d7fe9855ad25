#include "observe/report/allow_list.h"

#include <fnmatch.h>

#include <algorithm>
#include <vector>

#include "support/error.h"
#include "support/message.h"
#include "support/text.h"

namespace softwarp::observe {
namespace {

constexpr size_t kLongestFullName = 60;
constexpr size_t kNone = std::string_view::npos;

int depth_change(char c) { return c == '<' || c == '(' ? 1 : c == '>' || c == ')' ? -1 : 0; }

/// The places of `wanted` outside all brackets. An opening bracket is outside itself.
std::vector<size_t> find_outside_brackets(std::string_view text, char wanted) {
  std::vector<size_t> places;
  int depth = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (depth == 0 && text[i] == wanted) places.push_back(i);
    depth += depth_change(text[i]);
  }
  return places;
}

size_t find_last_outside_brackets(std::string_view text, char wanted) {
  const std::vector<size_t> places = find_outside_brackets(text, wanted);
  return places.empty() ? kNone : places.back();
}

std::vector<std::string_view> split_list(std::string_view list) {
  std::vector<std::string_view> names;
  std::vector<size_t> ends = find_outside_brackets(list, ',');
  ends.push_back(list.size());
  size_t start = 0;
  for (const size_t end : ends) {
    names.push_back(trim(list.substr(start, end - start)));
    start = end + 1;
  }
  return names;
}

/// "void ns::fill<int>(int*)" gives "ns::fill<int>".
std::string_view without_signature(std::string_view name) {
  if (!name.ends_with(')')) return name;
  name = name.substr(0, find_last_outside_brackets(name, '('));
  return name.substr(find_last_outside_brackets(name, ' ') + 1);
}

std::string_view without_template_arguments(std::string_view name) {
  return name.ends_with('>') ? name.substr(0, find_last_outside_brackets(name, '<')) : name;
}

std::string_view without_namespaces(std::string_view name) {
  return name.substr(find_last_outside_brackets(name, ':') + 1);
}

/// As it is written in a program: without an operator's overload, a library's ".so.13", or what
/// NVIDIA's headers add to a function.
std::string_view without_affixes(std::string_view name) {
  name = name.substr(0, name.find('.'));
  if (name.starts_with("__cuda")) name.remove_prefix(2);
  if (name.ends_with("_ptsz") || name.ends_with("_ptds")) name.remove_suffix(5);
  const size_t version = name.rfind("_v");
  const bool versioned = name.starts_with("cu") && version != kNone && version + 3 == name.size();
  return versioned ? name.substr(0, version) : name;
}

bool matches(std::string_view pattern, std::string_view name) {
  // Within brackets a star is a pointer's.
  return pattern == name ||
         (pattern.find_first_of("<(") == kNone &&
          fnmatch(std::string(pattern).c_str(), std::string(name).c_str(), FNM_NOESCAPE) == 0);
}

}  // namespace

std::string check_allow_list(std::string_view list) {
  for (const std::string_view name : split_list(list)) {
    if (name.empty()) throw Error(Status::InvalidValue, "a name is empty");
    int depth = 0;
    for (const char c : name) depth += depth_change(c);
    if (depth != 0) {
      throw Error(Status::InvalidValue,
                  "the brackets in '{}' do not match; a kernel's name alone will do", name);
    }
  }
  return std::string(list);
}

bool is_allowed(std::string_view list, std::string_view name) {
  if (list.empty() || name.empty()) return false;
  const std::string full = demangle(name);
  const std::string_view instance = without_signature(full);
  std::vector<std::string_view> spellings{name, full};
  for (const std::string_view each :
       {instance, without_template_arguments(instance), without_affixes(instance)}) {
    spellings.insert(spellings.end(), {each, without_namespaces(each)});
  }
  return std::ranges::any_of(split_list(list), [&](std::string_view pattern) {
    return !pattern.empty() &&
           std::ranges::any_of(spellings, [&](auto each) { return matches(pattern, each); });
  });
}

std::string bare_name(std::string_view name) {
  return std::string(without_namespaces(without_template_arguments(without_signature(name))));
}

std::string name_to_allow(std::string_view name) {
  const std::string full = demangle(name);
  return full.size() <= kLongestFullName ? full : bare_name(full);
}

}  // namespace softwarp::observe
