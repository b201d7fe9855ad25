#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <shared_mutex>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/shadow/byte_set.h"
#include "engine/shadow/operation.h"
#include "engine/shadow/releases.h"
#include "engine/shadow/spin_lock.h"

namespace softwarp::engine {

enum class AccessKind : uint8_t {
  Read,
  StrongRead,  ///< Volatile, or atomic with at least the device's scope.
  /// A kernel's store to bytes that it has not stored to yet. Two workers can both be the first, so
  /// two of these are no race. A store of the value that the kernel has put there is not recorded.
  FirstWrite,
  Write,
  BlockAtomic,  ///< Strong, but only for the threads of its own block or cluster.
  StrongWrite,
};

constexpr bool is_write(AccessKind kind) { return kind >= AccessKind::FirstWrite; }
constexpr bool is_strong(AccessKind kind) {
  return kind == AccessKind::StrongRead || kind == AccessKind::StrongWrite;
}

/// Accesses of one kind to one page, by one operation.
struct PageAccess {
  static constexpr uint32_t kSeveral = ~0U;

  ByteSet bytes;
  AccessKind kind = AccessKind::Read;
  // The rest is for kernels.
  bool has_other_sources = false;
  uint32_t block = kSeveral;  ///< Its number in the grid.
  uint32_t cluster = kSeveral;
  const std::string* source = nullptr;  ///< Lives as long as the process.
  Ticket ticket = 0;
};

/// One side of a race.
struct RaceSide {
  const Operation& operation;
  const PageAccess& access;
  bool only_lacks_acquire = false;  ///< It holds the other's ticket. See Knowledge.
};

/// The accesses to global memory that later ones could race with. Thread-safe.
///
/// A page keeps a bounded list. An access replaces those that happen before it and that it covers,
/// since whatever races with them races with it too.
class AccessHistory {
 public:
  struct NewAccess {
    PageAccess* access;  ///< Its bytes are taken.
    const Knowledge* known;
  };
  /// It is called with the page locked.
  using OnRace = std::function<void(RaceSide latest, RaceSide other, uint64_t address)>;

  /// Records the accesses of one operation, or of one cluster of a kernel.
  class Recorder;

  [[nodiscard]] Releases& releases() { return releases_; }
  /// For memory that has been freed.
  void forget(uint64_t address, uint64_t bytes);

 private:
  static constexpr uint64_t kPagesPerChunk = 512;
  struct Record {
    PageAccess access;
    std::shared_ptr<const Operation> operation;
  };
  struct Page {
    SpinLock lock;
    std::vector<Record> records;
  };
  using Chunk = std::array<Page, kPagesPerChunk>;

  std::shared_ptr<Chunk> chunk(uint64_t number);

  Releases releases_;
  std::shared_mutex mutex_;
  std::unordered_map<uint64_t, std::shared_ptr<Chunk>> chunks_;
};

class AccessHistory::Recorder {
 public:
  Recorder(AccessHistory& history, std::shared_ptr<const Operation> operation, OnRace on_race)
      : history_(history), operation_(std::move(operation)), on_race_(std::move(on_race)) {}

  /// `accesses` do not race with each other.
  void record(uint64_t page, std::span<const NewAccess> accesses);
  void record(uint64_t address, uint64_t bytes, AccessKind kind);

 private:
  [[nodiscard]] bool races(const NewAccess& latest, const Record& other) const;
  void insert(std::vector<Record>& records, PageAccess& access);
  /// The record of this operation to which `access` can be added, or null.
  Record* find_partner(std::vector<Record>& records, const PageAccess& access) const;

  AccessHistory& history_;
  std::shared_ptr<const Operation> operation_;
  OnRace on_race_;
  std::array<std::pair<uint64_t, std::shared_ptr<Chunk>>, 16> chunks_{};  ///< A cache, by number.
};

}  // namespace softwarp::engine
