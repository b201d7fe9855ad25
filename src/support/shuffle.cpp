#include "support/shuffle.h"

#include <cstring>
#include <cwchar>
#include <string>

#include "support/environment.h"
#include "support/error.h"
#include "support/message.h"
#include "support/text.h"

namespace softwarp {
namespace {

/// `softwarp run` draws the seed, but a program can also set the variable itself.
std::optional<uint64_t> read_seed() {
  const std::optional<uint64_t> seed = env::kShuffle.get();
  if (seed && trim(env::kShuffle.text()) == "random") {
    env::kShuffle.set(std::to_string(*seed).c_str());
    announce_shuffle(*seed);
  }
  return seed;
}

/// Twice a sign, eleven ones and a digit from 1 to 14, so that no integer is -1.
uint32_t draw_pattern(uint64_t seed) {
  SplitMix random(seed, 0);
  const auto half = [&] { return random.below(2) << 15 | 0x7ff0 | (1 + random.below(14)); };
  const size_t low = half();
  return static_cast<uint32_t>(half() << 16 | low);
}

}  // namespace

std::optional<uint64_t> shuffle_seed() {
  static const std::optional<uint64_t> seed = read_seed();
  return seed;
}

void announce_shuffle(uint64_t seed) {
  if (env::kQuiet.is_on()) return;
  print_message(fmt::format("shuffling with seed {0}; --shuffle {0} repeats this run", seed));
}

uint32_t poison_word() {
  static const uint32_t pattern = draw_pattern(shuffle_seed().value_or(0));
  return pattern;
}

void poison(std::byte* memory, size_t bytes) {
  const uint32_t pattern = poison_word();
  static_assert(sizeof(wchar_t) == sizeof(pattern));
  const size_t rest = bytes % sizeof(pattern);
  std::wmemset(reinterpret_cast<wchar_t*>(memory), static_cast<wchar_t>(pattern),
               bytes / sizeof(pattern));
  if (rest != 0) std::memcpy(memory + bytes - rest, &pattern, rest);
}

}  // namespace softwarp
