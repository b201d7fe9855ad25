#include "engine/pool/workers.h"

#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <random>
#include <thread>
#include <vector>

namespace softwarp::engine {
namespace {

class WorkersTest : public testing::Test {
 protected:
  WorkersTest() { setenv("SOFTWARP_THREADS", "4", 1); }

  /// Hangs unless `helpers` workers come while the caller is still at work.
  static void meet(uint32_t helpers) {
    std::atomic<uint32_t> arrived = 0;
    share_work(helpers, [&] {
      ++arrived;
      while (arrived <= helpers) std::this_thread::yield();
    });
    EXPECT_EQ(arrived, helpers + 1);
  }
};

TEST_F(WorkersTest, ALastingJobGetsItsHelpersWhetherTheyPollNapOrSleep) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    for (auto count = random() % 2 * 2000; count > 0; --count) share_work(3, [] {});
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 2 * (random() % 500)));
    meet(1 + random() % 3);
  }
}

TEST_F(WorkersTest, SeveralCallersShareTheWorkersAndEachSeesItsJobFinished) {
  std::vector<std::jthread> callers;
  callers.reserve(3);
  for (int caller = 0; caller < 3; ++caller) {
    callers.emplace_back([] {
      for (size_t size = 1; size < 3000; size += 10) {
        std::vector<int> visits(size);
        std::atomic<size_t> next = 0;
        share_work(3, [&] {
          for (size_t i = next++; i < size; i = next++) ++visits[i];
        });
        EXPECT_EQ(visits, std::vector<int>(size, 1));
        if (size % 100 == 1) meet(1);
      }
    });
  }
}

}  // namespace
}  // namespace softwarp::engine
