#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <optional>

#include "machine/ledger.h"
#include "machine/liveness_lock.h"

namespace softwarp::machine {

struct ClientEntry;

/// This process's entry for one card in the Ledger. It is added on first use, and removed when the
/// Account is destroyed or the process exits. Thread-safe.
class Account {
 public:
  Account(Ledger& ledger, uint32_t card);

  /// Of the whole card, over all processes.
  [[nodiscard]] MemoryUse memory() const { return ledger_.memory(card_); }

  /// False if the card has too little free memory.
  [[nodiscard]] bool charge(uint64_t bytes);
  void refund(uint64_t bytes);

  // Memory that several processes hold counts once, for as long as any holds it. `object` is its
  // non-zero id, the same in all of them.

  /// Turns bytes that are charged already into a hold.
  void share(uint64_t object, uint64_t bytes);
  /// False if nobody else holds the object and the card has no room for it.
  [[nodiscard]] bool hold(uint64_t object, uint64_t bytes);
  /// Ends one share() or hold().
  void drop(uint64_t object);

  void add_context();
  void remove_context();

  /// The card counts as busy while any begin() awaits its end().
  void begin(Activity activity);
  void end(Activity activity);

 private:
  struct Running {
    std::mutex mutex;
    unsigned count = 0;
  };

  ClientEntry& entry();
  bool charge_locked(uint64_t bytes);

  Ledger& ledger_;
  LedgerFile& file_;
  uint32_t card_;
  std::atomic<ClientEntry*> entry_{nullptr};
  std::optional<LivenessLock> liveness_;
  std::array<Running, 2> running_;
};

}  // namespace softwarp::machine
