#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "engine/shadow/operation.h"
#include "engine/shadow/spin_lock.h"

// Synchronisation between blocks, through memory (PTX ISA, "Release and Acquire Patterns").
//
// A fence gives the accesses that precede it a ticket. A strong write leaves its thread's tickets
// at the address, and a strong read that acquires takes them. An access happens before a thread of
// another block if that thread holds its ticket.

namespace softwarp::engine {

/// Tickets count up through the process. 0 is that of an access which no fence has followed.
using Ticket = uint64_t;

/// A vector clock over all blocks, kept as ranges of tickets. Copies share their storage.
class Tickets {
 public:
  [[nodiscard]] bool empty() const { return !ranges_; }
  [[nodiscard]] bool contains(Ticket ticket) const;
  void add(Ticket ticket);
  void join(const Tickets& other);
  /// Whether both are copies of one set.
  [[nodiscard]] bool is_same(const Tickets& other) const { return ranges_ == other.ranges_; }

 private:
  struct Range {
    Ticket first;
    Ticket last;
    bool operator==(const Range&) const = default;
  };
  using Ranges = std::vector<Range>;

  std::shared_ptr<const Ranges> ranges_;
};

/// What a thread knows of other blocks' accesses.
///
/// PTX's model needs an acquire, or a fence, after the read of a flag. Much code, and the
/// Programming Guide's example of __threadfence(), has only a volatile read or a plain atomic, and
/// works on a card unless its L1 cache has a stale line. So tickets taken in that way are held, but
/// not acquired.
struct Knowledge {
  Tickets held;
  Tickets acquired;

  void join(const Knowledge& other) {
    const bool is_one_set = held.is_same(acquired) && other.held.is_same(other.acquired);
    held.join(other.held);
    is_one_set ? static_cast<void>(acquired = held) : acquired.join(other.acquired);
  }
  void add(Ticket ticket) {
    Knowledge one;
    one.held.add(ticket);
    one.acquired = one.held;
    join(one);
  }
  [[nodiscard]] bool is_same(const Knowledge& other) const {
    return held.is_same(other.held) && acquired.is_same(other.acquired);
  }
};

/// The tickets that have been left at each address. Addresses that share a slot share their
/// tickets, which can hide a race but never invents one. Thread-safe.
class Releases {
 public:
  [[nodiscard]] Ticket new_ticket() { return ++last_; }
  void release(uint64_t address, const Tickets& tickets, const Operation& kernel);
  void acquire(uint64_t address, Tickets& tickets, const Operation& kernel);

  /// Work has waited on memory for other work, which the order of submission cannot express. So
  /// operations up to `time` count as ordered with all others.
  void excuse_until(uint64_t time);
  [[nodiscard]] bool is_excused(const Operation& operation) const {
    return operation.time <= excused_until_.load(std::memory_order_relaxed);
  }

 private:
  static constexpr int kSlotBits = 15;
  struct Slot {
    SpinLock lock;
    std::atomic<bool> is_used = false;
    uint32_t timeline = 0;  ///< With `time`, the latest kernel to release at `address`.
    uint64_t time = 0;
    uint64_t address = 0;
    Tickets tickets;
  };

  Slot& slot_of(uint64_t address) {
    return slots_[address / 4 * 0x9e37'79b9'7f4a'7c15 >> (64 - kSlotBits)];
  }

  std::atomic<Ticket> last_ = 0;
  std::atomic<uint64_t> excused_until_ = 0;
  std::array<Slot, size_t{1} << kSlotBits> slots_{};
};

}  // namespace softwarp::engine
