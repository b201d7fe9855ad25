// Philox4x32-10, from Salmon and others, "Parallel random numbers: as easy as 1, 2, 3" (2011). The
// output interleaves kSequences subsequences, four values (one turn) at a time.

#include <algorithm>
#include <array>
#include <mutex>
#include <vector>

#include "hostmath/base/parallel.h"
#include "hostmath/random/distributions.h"

namespace softwarp::hostmath::random {
namespace {

constexpr int64_t kSequences = 65536;
constexpr int64_t kTurn = 4;

/// The four output words for one counter value of one subsequence.
class Block {
 public:
  Block(uint64_t seed, uint64_t sequence, uint64_t number)
      : words_{low(number), low(number >> 32), low(sequence), 0} {
    std::array key{low(seed), low(seed >> 32)};
    for (int i = 0; i < 10; ++i) {
      const uint64_t a = uint64_t{0xd2511f53} * words_[0];
      const uint64_t b = uint64_t{0xcd9e8d57} * words_[2];
      words_ = {low(b >> 32) ^ words_[1] ^ key[0], low(b), low(a >> 32) ^ words_[3] ^ key[1],
                low(a)};
      key = {key[0] + 0x9e3779b9, key[1] + 0xbb67ae85};
    }
  }

  template <class T>
  T unit() {
    return unit_from_words<T>(*this);
  }

  uint32_t bits() { return words_[used_++]; }
  [[nodiscard]] bool spent() const { return used_ == words_.size(); }

 private:
  static uint32_t low(uint64_t value) { return static_cast<uint32_t>(value); }

  std::array<uint32_t, 4> words_;
  size_t used_ = 0;
};

class Philox : public Source {
 public:
  explicit Philox(uint64_t seed) : seed_(seed) {}

  [[nodiscard]] uint64_t steps(const Request& request) const override { return request.count; }

  void fill(uint64_t offset, const Request& request) override {
    constexpr int64_t kRun = 1024;
    const std::scoped_lock lock(mutex_);
    const auto turn = static_cast<int64_t>(offset / kTurn % kSequences);
    if (used_.empty()) {
      used_.assign(kSequences, offset / kTurn / kSequences);
      for (int64_t i = 0; i < turn; ++i) ++used_[i];
    }
    const auto skipped = static_cast<int64_t>(offset % kTurn);
    const int64_t turns = divide_up(skipped + request.count, kTurn);
    with_draw(request, [&](auto* out, const auto& draw) {
      // If the request ends within a turn, the next call generates that turn again.
      const auto take_turn = [&](int64_t sequence, int64_t at) {
        uint64_t number = used_[sequence];
        for (const int64_t end = at + kTurn; at < end;) {
          for (Block block(seed_, sequence, number++); !block.spent();) {
            for (const auto value : draw(block)) {
              if (at >= 0 && at < request.count) out[at] = value;
              ++at;
            }
          }
        }
        if (at <= request.count) used_[sequence] = number;
      };
      const auto task = [&](int64_t run) {
        for (int64_t first = run * kRun; first < turns; first += kSequences) {
          for (int64_t i = first; i < std::min(first + kRun, turns); ++i) {
            take_turn((turn + i) % kSequences, i * kTurn - skipped);
          }
        }
      };
      parallel_for(divide_up(std::min(turns, kSequences), kRun), task,
                   threads_for(32.0 * request.count));
    });
  }

 private:
  uint64_t seed_;
  std::mutex mutex_;
  std::vector<uint64_t> used_;  // How many blocks each subsequence has consumed.
};

}  // namespace

std::unique_ptr<Source> make_philox(uint64_t seed) { return std::make_unique<Philox>(seed); }

}  // namespace softwarp::hostmath::random
