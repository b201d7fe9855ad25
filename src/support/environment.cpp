#include "support/environment.h"

#include <array>
#include <charconv>
#include <random>
#include <string>

#include "support/error.h"
#include "support/text.h"

namespace softwarp::env {

void throw_invalid_value(std::string_view source, std::string_view value,
                         std::string_view expected) {
  throw Error(Status::InvalidValue, "{}: invalid value '{}'; expected {}", source, value, expected);
}

std::string_view Switch::validate(std::string_view source, std::string_view value) {
  const std::optional<bool> on = parse(value);
  if (!on) throw_invalid_value(source, value, "1 or 0");
  return *on ? "1" : "0";
}

std::string_view Choice::get() const {
  return text().empty() ? words.substr(0, words.find('|')) : validate(name, text());
}

std::string_view Choice::validate(std::string_view source, std::string_view value) const {
  std::string expected;
  const std::vector<std::string_view> all = split(words, '|');
  for (const std::string_view word : all) {
    if (word == value) return word;
    if (!expected.empty()) expected += word == all.back() ? " or " : ", ";
    expected += word;
  }
  throw_invalid_value(source, value, expected);
}

std::optional<uint32_t> Count::get() const {
  const std::string_view value = trim(text());
  if (value.empty()) return std::nullopt;
  const uint32_t count = parse_number(value).value_or(0);
  if (count >= 1 && count <= max) return count;
  throw_invalid_value(name, value, fmt::format("a whole number from 1 to {}", max));
}

double Seconds::get() const {
  const std::string_view value = trim(text());
  if (value.empty()) return fallback;
  double seconds = 0;
  const char* end = std::from_chars(value.begin(), value.end(), seconds).ptr;
  if (end == value.end() && seconds > 0 && seconds <= max) return seconds;
  throw_invalid_value(name, value, fmt::format("seconds, above 0 and up to {:.0f}", max));
}

uint64_t Size::get() const {
  const std::string_view value = trim(text());
  if (value.empty()) return fallback;
  uint64_t count = 0;
  const auto [end, error] = std::from_chars(value.begin(), value.end(), count);
  constexpr std::array<std::string_view, 4> kUnits{"", "K", "M", "G"};
  const auto* unit = std::ranges::find(kUnits, std::string_view(end, value.end()));
  const auto shift = 10 * (unit - kUnits.begin());
  if (error != std::errc() || unit == kUnits.end() || count > UINT64_MAX >> shift) {
    throw_invalid_value(name, value, "a size such as 0, 500K, 256M or 2G");
  }
  return count << shift;
}

std::optional<uint64_t> Seed::get() const {
  if (text().empty()) return std::nullopt;
  return validate(name, text());
}

uint64_t Seed::validate(std::string_view source, std::string_view value) {
  const std::string_view digits = trim(value);
  if (digits == "random") return std::random_device()();
  uint64_t seed = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), seed);
  if (error == std::errc() && end == digits.end()) return seed;
  throw_invalid_value(source, value, "a seed, which is a whole number below 2^64, or 'random'");
}

void validate_run_modes() {
  for (const Switch& each : {kDry, kCheck, kExact, kStrict, kQuiet, kRecordArguments}) {
    if (!each.text().empty()) static_cast<void>(Switch::validate(each.name, each.text()));
  }
  for (const Choice& each : {kLog, kEngine, kTorch}) static_cast<void>(each.get());
  static_cast<void>(kShuffle.get());
  if (!kCheck.is_on()) return;
  static_cast<void>(kDeadlockTimeout.get());
  require(!kDry.is_on(), "--check has nothing to check under --dry; leave one out");
}

}  // namespace softwarp::env
