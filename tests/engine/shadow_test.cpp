#include <gtest/gtest.h>

#include <bitset>
#include <random>
#include <set>

#include "engine/shadow/byte_set.h"
#include "engine/shadow/releases.h"

namespace softwarp::engine {
namespace {

using Bits = std::bitset<kShadowPageBytes>;

/// A set, and the same bytes as plain bits.
struct Twin {
  ByteSet set;
  Bits bits;
};

Twin random_twin(std::mt19937& random) {
  Twin twin;
  for (uint32_t ranges = 1 + random() % 3; ranges != 0; --ranges) {
    const uint32_t begin = random() % 2 == 0 ? random() % 16 * 256 : random() % kShadowPageBytes;
    const uint32_t length = random() % 2 == 0 ? 256U << random() % 4 : 1 + random() % 70;
    const uint32_t end = std::min(begin + length, kShadowPageBytes);
    twin.set.add(begin, end);
    for (uint32_t byte = begin; byte < end; ++byte) twin.bits.set(byte);
  }
  return twin;
}

Bits bits_of(const ByteSet& set) {
  Bits bits;
  for (uint32_t byte = 0; byte < kShadowPageBytes; ++byte)
    bits[byte] = set.first_common({byte, byte + 1}).has_value();
  return bits;
}

TEST(ByteSet, AgreesWithPlainBits) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    Twin twin = random_twin(random);
    for (int step = 0; step < 6; ++step) {
      const Twin other = random_twin(random);
      const Bits common = twin.bits & other.bits;
      uint32_t first = 0;
      while (first < kShadowPageBytes && !common[first]) ++first;
      ASSERT_EQ(twin.set.first_common(other.set).value_or(kShadowPageBytes), first);
      const bool adds = random() % 2 == 0;
      adds ? twin.set.add(other.set) : twin.set.remove(other.set);
      twin.bits = adds ? twin.bits | other.bits : twin.bits & ~other.bits;
      twin.set.compact();
      ASSERT_EQ(bits_of(twin.set), twin.bits);
      ASSERT_EQ(twin.set.empty(), twin.bits.none());
    }
  }
}

TEST(Tickets, AreExactWhileFewAndNeverLoseOne) {
  std::mt19937 random(2);
  for (const int count : {30, 300}) {
    std::array<Tickets, 2> halves;
    std::set<Ticket> expected;
    for (int i = 0; i < count; ++i) {
      const Ticket ticket = 1 + random() % (4 * count);
      halves[i % 2].add(ticket);
      expected.insert(ticket);
    }
    halves[0].join(halves[1]);
    for (Ticket ticket = 0; ticket < Ticket{5} * count; ++ticket) {
      if (count > 32 && !expected.contains(ticket)) continue;
      EXPECT_EQ(halves[0].contains(ticket), expected.contains(ticket)) << ticket;
    }
    EXPECT_FALSE(halves[0].contains(0));
  }
}

}  // namespace
}  // namespace softwarp::engine
