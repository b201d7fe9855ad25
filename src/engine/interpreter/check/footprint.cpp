#include "engine/interpreter/check/footprint.h"

#include <algorithm>

namespace softwarp::engine::interpreter {
namespace {

constexpr size_t kFirstBuckets = 64;
/// Entries that differ only in their source. Further lines share the last.
constexpr int kMaxSources = 4;

}  // namespace

Footprint::Footprint() : buckets_(kFirstBuckets, kNone) {}

void Footprint::link_entries() {
  for (uint32_t i = 0; i < entries_.size(); ++i)
    entries_[i].next = std::exchange(bucket_of(entries_[i].page), i);
}

ByteSet& Footprint::add_entry(const Key& key, uint64_t page, uint32_t begin, uint32_t end) {
  int sources = 0;
  Entry* latest = nullptr;
  for (uint32_t i = bucket_of(page); i != kNone; i = entries_[i].next) {
    Entry& entry = entries_[i];
    if (entry.page == page && is_alike(entry, key) && sources++ == 0) latest = &entry;
  }
  if (sources >= kMaxSources) {
    latest->access.has_other_sources = true;
    return latest->access.bytes;
  }
  if (entries_.size() == buckets_.size() / 2) {
    buckets_.assign(4 * buckets_.size(), kNone);
    link_entries();
  }
  const uint32_t next = std::exchange(bucket_of(page), entries_.size());
  PageAccess access{
      .bytes = {begin, end}, .kind = key.kind, .block = key.block, .source = key.source};
  return entries_.emplace_back(Entry{page, next, key.moment, std::move(access), key.known})
      .access.bytes;
}

void Footprint::add(const Key& key, const Runs& runs) {
  uint64_t page = ~uint64_t{0};
  ByteSet* set = nullptr;
  runs.for_each([&](uint64_t address, uint64_t bytes, Mask /*lanes*/) {
    for_each_page(address, bytes, [&](uint64_t next, uint32_t begin, uint32_t end) {
      if (std::exchange(page, next) != next) set = &bytes_of(key, page, begin, end);
      set->add(begin, end);
    });
  });
}

void Footprint::publish(AccessHistory::Recorder& recorder, uint32_t cluster,
                        const std::function<bool(Moment)>& chosen,
                        const std::function<Ticket()>& ticket) {
  const auto is_chosen = [&](const Entry& entry) { return chosen(entry.moment); };
  if (std::ranges::none_of(entries_, is_chosen)) return;
  const Ticket own = ticket();
  constexpr uint64_t kPublished = ~uint64_t{0};
  for (const Entry& first : entries_) {
    const uint64_t page = first.page;
    if (page == kPublished || !is_chosen(first)) continue;
    batch_.clear();
    for (uint32_t i = bucket_of(page); i != kNone; i = entries_[i].next) {
      Entry& entry = entries_[i];
      if (entry.page != page || !is_chosen(entry)) continue;
      entry.page = kPublished;
      entry.access.ticket = own;
      entry.access.cluster = cluster;
      batch_.push_back({&entry.access, &entry.known});
    }
    recorder.record(page, batch_);
  }
  const size_t used = entries_.size();
  std::erase_if(entries_, [](const Entry& entry) { return entry.page == kPublished; });
  const bool is_oversized = buckets_.size() > kFirstBuckets && buckets_.size() > 32 * used;
  buckets_.assign(is_oversized ? buckets_.size() / 4 : buckets_.size(), kNone);
  link_entries();
}

}  // namespace softwarp::engine::interpreter
