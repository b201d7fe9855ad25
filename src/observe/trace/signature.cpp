#include "observe/trace/signature.h"

#include <strings.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstring>
#include <memory>

namespace softwarp::observe::trace {
namespace {

/// Takes what comes before `separator` off `text`, and the separator too.
std::string_view take(std::string_view& text, char separator) {
  const std::string_view head = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(head.size() + 1, text.size()));
  return head;
}

int64_t number(std::string_view text) {
  int64_t value = 0;
  std::from_chars(text.begin(), text.end(), value);
  return value;
}

/// The rest of the table's line that starts with `key`.
std::string_view find_line(std::string_view key) {
  const std::string start = std::string("\n").append(key).append(" ");
  const char* found = std::strstr(kSignatures, start.c_str());
  if (found == nullptr) return {};
  found += start.size();
  return {found, std::strchr(found, '\n')};
}

/// Reads NAME:TYPE BYTES[xCOUNT][:ENUMERATION], as in "gridDim:u4x3".
Value read_value(std::string_view api, std::string_view text) {
  Value value;
  value.name = take(text, ':');
  std::string_view format = take(text, ':');
  value.type = static_cast<Type>(format.front());
  value.bytes = number(take(format, 'x').substr(1));
  if (!format.empty()) value.count = number(format);
  if (text.empty()) return value;
  for (auto rest = find_line(std::string(api).append(" :").append(text)); !rest.empty();) {
    const int64_t code = number(take(rest, '='));
    value.enumerators.emplace_back(code, take(rest, ' '));
  }
  return value;
}

std::unique_ptr<Signature> read_signature(std::string_view key) {
  auto signature = std::make_unique<Signature>();
  std::string_view line = find_line(key);
  const std::string_view api = take(key, ' ');
  signature->library = api.substr(0, api.find_first_of("0123456789"));
  signature->name = key;
  signature->result = read_value(api, line.empty() ? "result:i4" : take(line, ' '));
  while (!line.empty()) signature->parameters.push_back(read_value(api, take(line, ' ')));
  const auto key_of = [](bool first, std::string_view name) {
    return ShortString((first ? "\"" : ",\"") + std::string(name.substr(0, 60)) + "\":");
  };
  for (Value& each : signature->parameters) {
    each.key = key_of(&each == signature->parameters.data(), each.name);
  }
  signature->result.key = key_of(signature->parameters.empty(), "return");
  assign_locations(*signature);
  return signature;
}

}  // namespace

const Value* Signature::parameter(std::string_view wanted) const {
  const auto found = std::ranges::find_if(parameters, [&](const Value& value) {
    return std::ranges::equal(value.name, wanted,
                              [](char a, char b) { return (a | 32) == (b | 32); });
  });
  return found == parameters.end() ? nullptr : &*found;
}

bool has_signature(std::string_view key) { return !find_line(key).empty(); }

Signature& signature_of(Site& site) {
  const std::atomic_ref slot(site.signature);
  Signature* known = slot.load(std::memory_order_acquire);
  if (known != nullptr) return *known;
  auto fresh = read_signature(site.key);
  return slot.compare_exchange_strong(known, fresh.get()) ? *fresh.release() : *known;
}

}  // namespace softwarp::observe::trace
