#include "machine/machine.h"

#include <algorithm>
#include <random>

#include "support/environment.h"
#include "support/error.h"
#include "support/text.h"

namespace softwarp::machine {
namespace {

/// A version-4 UUID that depends on the card's name and position alone. The standard fixes every
/// bit of seed_seq's output, so a UUID that a user has written down stays valid.
std::array<uint8_t, 16> make_uuid(const std::string& name, uint32_t index) {
  std::vector<uint32_t> seed{index};
  for (const char c : name) seed.push_back(static_cast<unsigned char>(c));
  std::array<uint32_t, 16> words{};
  std::seed_seq(seed.begin(), seed.end()).generate(words.begin(), words.end());
  std::array<uint8_t, 16> uuid{};
  std::ranges::transform(words, uuid.begin(), [](uint32_t w) { return static_cast<uint8_t>(w); });
  uuid[6] = (uuid[6] & 0x0f) | 0x40;
  uuid[8] = (uuid[8] & 0x3f) | 0x80;
  return uuid;
}

struct SpecItem {
  std::string_view profile;
  uint32_t count = 1;
};

SpecItem parse_item(std::string_view item, std::string_view spec) {
  SpecItem result{item};
  const size_t colon = item.rfind(':');
  const std::string_view tail = colon == std::string_view::npos ? "" : item.substr(colon + 1);
  const bool colon_in_path =
      tail.find('/') != std::string_view::npos || tail.find(".y") != std::string_view::npos;
  if (colon != std::string_view::npos && !colon_in_path) {
    result = {trim(item.substr(0, colon)), parse_number(trim(tail)).value_or(0)};
    if (result.count == 0 || result.count > kMaxCards) {
      throw Error(Status::InvalidValue, "in '{}', the count '{}' is invalid; expected 1 to {}",
                  spec, tail, kMaxCards);
    }
  }
  if (result.profile.empty()) {
    throw Error(Status::InvalidValue, "'{}' lacks a card's name; write it like '{}'", spec,
                kDefaultSpec);
  }
  return result;
}

/// The card that an index or a unique start of a UUID names, or null.
const Card* find_card(const std::vector<Card>& cards, std::string_view item) {
  if (!item.starts_with("GPU-")) {
    // Like the driver, ignore what follows the digits.
    const auto index = parse_number(item.substr(0, item.find_first_not_of("0123456789")));
    return index && *index < cards.size() ? &cards[*index] : nullptr;
  }
  const std::string start = lower_case(item);
  const auto matches = [&](const Card& c) { return lower_case(c.uuid_text()).starts_with(start); };
  if (std::ranges::count_if(cards, matches) != 1) return nullptr;
  return &*std::ranges::find_if(cards, matches);
}

}  // namespace

std::optional<PciAddress> PciAddress::parse(std::string_view text) {
  const size_t dot = text.find('.');
  const bool has_function = dot != std::string_view::npos;
  if (has_function && parse_number(text.substr(dot + 1), 16) != 0U) return std::nullopt;
  std::vector<uint32_t> parts;
  for (const std::string_view part : split(text.substr(0, dot), ':')) {
    const auto value = parse_number(part, 16);
    if (!value) return std::nullopt;
    parts.push_back(*value);
  }
  if (parts.size() == 3) return PciAddress{parts[0], parts[1], parts[2]};
  if (parts.size() == 2 && has_function) return PciAddress{0, parts[0], parts[1]};
  return std::nullopt;
}

std::string PciAddress::text() const {
  return fmt::format("{:04X}:{:02X}:{:02X}.0", domain, bus, device);
}

std::string Card::uuid_text() const {
  std::string text = "GPU";
  for (size_t i = 0; i < uuid.size(); ++i) {
    if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text += fmt::format("{:02x}", uuid[i]);
  }
  return text;
}

bool can_access_peer(const Card& card, const Card& peer) {
  return card.index != peer.index && card.profile.peer_access && peer.profile.peer_access &&
         card.profile.sm() == peer.profile.sm();
}

bool joined_by_nvlink(const Card& card, const Card& peer) {
  return can_access_peer(card, peer) && card.profile.nvlinks != 0 && peer.profile.nvlinks != 0;
}

std::string spec_from_environment() {
  if (const auto spec = trim(env::kGpu.text()); !spec.empty()) return std::string(spec);
  if (const auto spec = trim(env::kFakeGpuProfiles.text()); !spec.empty()) return std::string(spec);
  const SpecItem defaults = parse_item(kDefaultSpec, kDefaultSpec);
  const std::string_view profile = trim(env::kFakeGpuProfile.text());
  static_assert(env::kFakeGpuDeviceCount.max == kMaxCards);
  const uint32_t count = env::kFakeGpuDeviceCount.get().value_or(defaults.count);
  return fmt::format("{}:{}", profile.empty() ? defaults.profile : profile, count);
}

std::vector<Card> parse_spec(std::string_view spec) {
  std::vector<Card> cards;
  for (const std::string_view text : split(spec, ',')) {
    const SpecItem item = parse_item(text, spec);
    if (cards.size() + item.count > kMaxCards) {
      throw Error(Status::InvalidValue, "'{}' asks for more than {} cards", spec, kMaxCards);
    }
    const Profile profile = load_profile(item.profile);
    for (uint32_t i = 0; i < item.count; ++i) {
      const auto index = static_cast<uint32_t>(cards.size());
      cards.push_back({profile, index, make_uuid(profile.name, index), {.bus = index + 1}});
    }
  }
  return cards;
}

std::vector<Card> select_visible(const std::vector<Card>& cards, std::string_view selection) {
  // The list ends before its first invalid entry, and naming a card twice hides all cards.
  std::vector<Card> visible;
  for (const std::string_view item : split(selection, ',')) {
    const Card* card = find_card(cards, item);
    if (card == nullptr) break;
    if (std::ranges::find(visible, card->index, &Card::index) != visible.end()) return {};
    visible.push_back(*card);
  }
  return visible;
}

Machine Machine::from_environment() {
  env::validate_run_modes();
  const char* selection = env::kCudaVisibleDevices.find();
  Machine machine;
  machine.cards = parse_spec(spec_from_environment());
  machine.visible = selection == nullptr ? machine.cards : select_visible(machine.cards, selection);
  return machine;
}

}  // namespace softwarp::machine
