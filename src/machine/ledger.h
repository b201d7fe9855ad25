#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "machine/machine.h"
#include "machine/records.h"
#include "support/clock.h"

namespace softwarp::machine {

class LedgerFile;

/// What a card can be busy with.
enum class Activity : uint8_t { Kernels, Copies };

struct MemoryUse {
  uint64_t total = 0;
  uint64_t used = 0;
  uint64_t peak = 0;
};

/// How busy a card, or one process on it, has been.
struct Load {
  uint64_t now_ns = 0;
  uint64_t total_ns = 0;
  BusyRecord::Ticks ticks{};

  /// The busy share of the last second, from 0 to 1.
  [[nodiscard]] double recent() const;
  /// The same over half a minute, in which the past fades by 1/e every `seconds`.
  [[nodiscard]] double smoothed(double seconds) const;
};

/// A process with a context on a card, or memory of it.
struct Client {
  pid_t pid = 0;
  uint64_t used = 0;
  uint64_t peak = 0;
  double kernels = 0;  ///< Load::recent() of each Activity.
  double copies = 0;
};

/// What all processes of a run do with its cards; each enters its own part through an Account.
/// Whatever a dead process held is taken out before anything is read. Cards go by Card::index.
/// Thread-safe, also in a forked child.
class Ledger {
 public:
  /// The caller is a member of the run in `folder`. Processes that were given other cards are on
  /// another machine, with its own ledger.
  Ledger(const std::string& folder, const std::vector<Card>& cards);
  ~Ledger();

  /// That of Run::current(), and of the cards in the environment.
  [[nodiscard]] static Ledger& current();

  [[nodiscard]] MemoryUse memory(uint32_t card) const;
  /// The one exception: it includes what processes that have ended since the last reading held.
  [[nodiscard]] MemoryUse memory_with_dead(uint32_t card) const;
  [[nodiscard]] std::vector<MemoryPoint> history(uint32_t card) const;
  [[nodiscard]] std::vector<Client> clients(uint32_t card) const;
  [[nodiscard]] Load load(uint32_t card, Activity activity) const;
  /// When the first process of the run came, by now_ns().
  [[nodiscard]] uint64_t start_ns() const;

 private:
  friend class Account;

  std::unique_ptr<LedgerFile> file_;
};

}  // namespace softwarp::machine
