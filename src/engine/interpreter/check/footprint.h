#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "engine/interpreter/check/runs.h"
#include "engine/interpreter/check/thread_clocks.h"
#include "engine/shadow/access_history.h"

namespace softwarp::engine::interpreter {

/// Accesses to global memory that have yet to enter the AccessHistory, merged by page. They enter
/// it at a fence, with its ticket, or at the end of their cluster, with none.
class Footprint {
 public:
  /// The agent of accesses that any fence of the cluster covers.
  static constexpr Agent kAnyAgent = ~Agent{0};

  /// What accesses must have in common to be merged.
  struct Key {
    AccessKind kind;
    const std::string* source;
    uint32_t block;
    Moment moment;  ///< Of which the earliest time is kept.
    const Knowledge& known;
  };

  Footprint();
  [[nodiscard]] size_t size() const { return entries_.size(); }

  void add(const Key& key, uint64_t address, uint64_t bytes) {
    for_each_page(address, bytes, [&](uint64_t page, uint32_t begin, uint32_t end) {
      bytes_of(key, page, begin, end).add(begin, end);
    });
  }
  void add(const Key& key, const Runs& runs);

  /// Moves the entries whose moment is `chosen` to the history. `ticket` is called if there are
  /// any.
  void publish(AccessHistory::Recorder& recorder, uint32_t cluster,
               const std::function<bool(Moment)>& chosen, const std::function<Ticket()>& ticket);

 private:
  static constexpr uint32_t kNone = ~0U;

  struct Entry {
    uint64_t page;
    uint32_t next;  ///< In its bucket.
    Moment moment;
    PageAccess access;
    Knowledge known;
  };

  /// A new entry starts with the range.
  ByteSet& bytes_of(const Key& key, uint64_t page, uint32_t begin, uint32_t end) {
    for (uint32_t i = bucket_of(page); i != kNone; i = entries_[i].next) {
      Entry& entry = entries_[i];
      if (entry.page == page && entry.access.source == key.source && is_alike(entry, key))
        return entry.access.bytes;
    }
    return add_entry(key, page, begin, end);
  }
  static bool is_alike(const Entry& entry, const Key& key) {
    return entry.access.kind == key.kind && entry.access.block == key.block &&
           entry.moment.agent == key.moment.agent && entry.known.is_same(key.known);
  }
  ByteSet& add_entry(const Key& key, uint64_t page, uint32_t begin, uint32_t end);
  uint32_t& bucket_of(uint64_t page) {
    return buckets_[page * 0x9e37'79b9'7f4a'7c15 >> 40 & (buckets_.size() - 1)];
  }
  void link_entries();

  std::vector<Entry> entries_;
  std::vector<uint32_t> buckets_;
  std::vector<AccessHistory::NewAccess> batch_;
};

}  // namespace softwarp::engine::interpreter
