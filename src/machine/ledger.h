#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "machine/history.h"
#include "machine/machine.h"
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
  BusyHistory::Ticks ticks{};

  /// The busy share of the last second, from 0 to 1.
  [[nodiscard]] double recent() const;
  /// Its exponential moving average over half a minute, with a time constant of `seconds`.
  [[nodiscard]] double smoothed(double seconds) const;
};

/// A process that has a context or memory on a card.
struct Client {
  pid_t pid = 0;
  uint64_t used = 0;
  uint64_t peak = 0;
  double kernels = 0;  ///< Load::recent() of each Activity.
  double copies = 0;
};

/// The accounting of each card's memory and load, shared by all processes of a run. Each process
/// updates it through an Account. Reads first reap dead processes. `card` is a Card::index.
/// Thread-safe, also in a forked child.
class Ledger {
 public:
  /// The caller is a member of the run in `folder`. Processes that were given other cards are on
  /// another machine, with its own ledger.
  Ledger(const std::string& folder, const std::vector<Card>& cards);
  ~Ledger();

  /// The ledger of Run::current(), for the cards that the environment selects.
  [[nodiscard]] static Ledger& current();

  [[nodiscard]] MemoryUse memory(uint32_t card) const;
  /// Includes the memory of processes that have exited since the last read.
  [[nodiscard]] MemoryUse memory_without_reaping(uint32_t card) const;
  [[nodiscard]] std::vector<MemoryPoint> history(uint32_t card) const;
  [[nodiscard]] std::vector<Client> clients(uint32_t card) const;
  [[nodiscard]] Load load(uint32_t card, Activity activity) const;
  /// When the ledger was created, as a now_ns() value.
  [[nodiscard]] uint64_t start_ns() const;

 private:
  friend class Account;

  std::unique_ptr<LedgerFile> file_;
};

}  // namespace softwarp::machine
