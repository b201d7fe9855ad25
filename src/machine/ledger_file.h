#pragma once

#include <pthread.h>

#include <array>
#include <span>
#include <string>
#include <vector>

#include "machine/history.h"
#include "machine/liveness_lock.h"
#include "machine/machine.h"

namespace softwarp::machine {

struct CardEntry {
  uint64_t total;
  uint64_t used;  ///< The sum over its clients.
  uint64_t peak;
  uint64_t next_reap_ns;
  std::array<BusyHistory, 2> busy;  ///< By Activity: finished work, including exited processes'.
  MemoryHistory history;
};

/// One process on one card. The entry is valid while that process holds a LivenessLock on the byte
/// of the file whose offset is the entry's index.
struct ClientEntry {
  pid_t pid;  ///< 0 if the entry is free.
  uint32_t card;
  uint32_t contexts;
  uint64_t used;
  uint64_t peak;
  std::array<BusyHistory, 2> busy;
};

/// A client's reference to memory that is shared between processes. One of the holders is charged.
struct HoldEntry {
  uint64_t object;  ///< 0 if the entry is free.
  uint64_t bytes;
  uint32_t client;
  bool charged;
};

/// The ledger's layout in shared memory, and the changes to it that involve several entries.
/// All but the BusyHistory members need the lock, which is a robust mutex.
class LedgerFile {
 public:
  static constexpr size_t kMaxClients = 4096;
  static constexpr size_t kMaxHolds = 65536;

  LedgerFile(const std::string& folder, const std::vector<Card>& cards);
  LedgerFile(const LedgerFile&) = delete;
  LedgerFile& operator=(const LedgerFile&) = delete;
  ~LedgerFile();

  void lock();
  void unlock();

  [[nodiscard]] uint64_t start_ns() const { return layout_->start_ns; }
  [[nodiscard]] CardEntry& card(uint32_t index) const { return layout_->cards.at(index); }
  [[nodiscard]] std::span<ClientEntry> clients() const;
  [[nodiscard]] std::span<HoldEntry> holds() const;
  [[nodiscard]] uint32_t index_of(const ClientEntry& client) const;

  /// Both throw Error(OutOfMemory) if the table is full.
  ClientEntry& add_client(uint32_t card, std::optional<LivenessLock>& liveness);
  HoldEntry& add_hold(const HoldEntry& hold);

  void set_used(ClientEntry& client, uint64_t used);
  /// Ends a hold. Its charge passes to another holder, if there is one.
  void drop(HoldEntry& hold);
  /// Removes the card's clients whose process has exited, and frees their memory.
  void reap(uint32_t card);

 private:
  struct Layout {
    pthread_mutex_t mutex;
    uint64_t start_ns;
    uint32_t client_count;  ///< The high-water marks of the two tables.
    uint32_t hold_count;
    std::array<CardEntry, kMaxCards> cards;
    std::array<ClientEntry, kMaxClients> clients;
    std::array<HoldEntry, kMaxHolds> holds;
  };

  [[nodiscard]] Descriptor reopen() const;
  void create(const std::vector<Card>& cards);
  void map(const Descriptor& file);
  void commit(const Descriptor& file, const void* begin, const void* end) const;

  std::string path_;
  Layout* layout_ = nullptr;
};

}  // namespace softwarp::machine
