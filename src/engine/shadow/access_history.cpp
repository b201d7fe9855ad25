#include "engine/shadow/access_history.h"

#include <algorithm>
#include <mutex>

namespace softwarp::engine {
namespace {

/// With this many records of one kind and operation in a page, a further one joins the last.
constexpr size_t kMaxAlike = 4;
/// With this many records in a page, one is dropped.
constexpr size_t kMaxRecords = 16;
/// The ticket of a record that has several. Every block counts as holding it.
constexpr Ticket kManyTickets = ~Ticket{0};

}  // namespace

std::shared_ptr<AccessHistory::Chunk> AccessHistory::chunk(uint64_t number) {
  {
    const std::shared_lock lock(mutex_);
    if (const auto found = chunks_.find(number); found != chunks_.end()) return found->second;
  }
  const std::unique_lock lock(mutex_);
  std::shared_ptr<Chunk>& entry = chunks_[number];
  if (!entry) entry = std::make_shared<Chunk>();
  return entry;
}

void AccessHistory::forget(uint64_t address, uint64_t bytes) {
  constexpr uint64_t kChunkBytes = kPagesPerChunk * kShadowPageBytes;
  const std::unique_lock lock(mutex_);
  for (const uint64_t end = address + bytes; address < end;) {
    const uint64_t count = std::min(end - address, kChunkBytes - address % kChunkBytes);
    if (const auto found = chunks_.find(address / kChunkBytes); found != chunks_.end()) {
      for_each_page(address, count, [&](uint64_t number, uint32_t first, uint32_t last) {
        Page& page = (*found->second)[number % kPagesPerChunk];
        const std::scoped_lock page_lock(page.lock);
        for (Record& record : page.records) record.access.bytes.remove({first, last});
        std::erase_if(page.records, [](const Record& each) { return each.access.bytes.empty(); });
        if (page.records.empty()) page.records.shrink_to_fit();
      });
      const auto is_empty = [](Page& page) {
        const std::scoped_lock page_lock(page.lock);
        return page.records.empty();
      };
      if (address % kChunkBytes == 0 && found->second.use_count() == 1 &&
          std::ranges::all_of(*found->second, is_empty)) {
        chunks_.erase(found);
      }
    }
    address += count;
  }
}

bool AccessHistory::Recorder::races(const NewAccess& latest, const Record& other) const {
  const PageAccess& own = *latest.access;
  const PageAccess& theirs = other.access;
  if (!is_write(own.kind) && !is_write(theirs.kind)) return false;
  if (is_strong(own.kind) && is_strong(theirs.kind)) return false;
  if (other.operation != operation_) {
    if (operation_->is_ordered_with(*other.operation)) return false;
    const Releases& releases = history_.releases_;
    if (releases.is_excused(*operation_) || releases.is_excused(*other.operation)) return false;
    // The host's fences and flags cannot be seen, so it is trusted where a kernel has its half.
    const auto may_signal = [](const Operation& host, const Operation& kernel,
                               const PageAccess& access) {
      return host.kind == Operation::Kind::HostAccess &&
             (kernel.polls || access.ticket != 0 || (kernel.signals && is_strong(access.kind)));
    };
    if (may_signal(*operation_, *other.operation, theirs) ||
        may_signal(*other.operation, *operation_, own)) {
      return false;
    }
  } else if (operation_->kind != Operation::Kind::Kernel || own.cluster == theirs.cluster ||
             theirs.ticket == kManyTickets ||
             (own.kind == AccessKind::FirstWrite && theirs.kind == AccessKind::FirstWrite)) {
    return false;
  }
  if (latest.known == nullptr) return true;
  const bool may_be_stale = own.kind == AccessKind::Read;
  return !(may_be_stale ? latest.known->acquired : latest.known->held).contains(theirs.ticket);
}

AccessHistory::Record* AccessHistory::Recorder::find_partner(std::vector<Record>& records,
                                                             const PageAccess& access) const {
  Record* last = nullptr;
  size_t alike = 0;
  for (Record& record : records) {
    const PageAccess& other = record.access;
    if (record.operation != operation_ || other.kind != access.kind ||
        (other.ticket == 0) != (access.ticket == 0)) {
      continue;
    }
    if (other.source == access.source && other.ticket == access.ticket) return &record;
    last = &record;
    ++alike;
  }
  return alike >= kMaxAlike ? last : nullptr;
}

void AccessHistory::Recorder::insert(std::vector<Record>& records, PageAccess& access) {
  Record* own = find_partner(records, access);
  if (own != nullptr) {
    PageAccess& merged = own->access;
    merged.bytes.add(access.bytes);
    merged.has_other_sources |= access.has_other_sources || merged.source != access.source;
    if (merged.block != access.block) merged.block = PageAccess::kSeveral;
    if (merged.cluster != access.cluster) merged.cluster = PageAccess::kSeveral - 1;
    if (merged.ticket != access.ticket) merged.ticket = kManyTickets;
  } else {
    own = &records.emplace_back(Record{std::move(access), operation_});
  }
  own->access.bytes.compact();
  // Earlier work that has yet to run could race with what a host access would replace.
  const bool replaces = operation_->kind != Operation::Kind::HostAccess;
  const auto is_earlier = [&](const Record& record) {
    return record.operation->time < operation_->time &&
           operation_->is_ordered_with(*record.operation);
  };
  bool has_emptied = false;
  for (Record& record : records) {
    const AccessKind kind = record.access.kind;
    const AccessKind own_kind = own->access.kind;
    const bool is_weaker =
        (is_write(own_kind) || !is_write(kind)) && (is_strong(kind) || !is_strong(own_kind));
    if (!replaces || !is_weaker || !is_earlier(record)) continue;
    record.access.bytes.trim(own->access.bytes);
    has_emptied = has_emptied || record.access.bytes.empty();
  }
  if (has_emptied)
    std::erase_if(records, [](const Record& record) { return record.access.bytes.empty(); });
  if (records.size() <= kMaxRecords) return;
  const auto earlier = std::ranges::find_if(records, is_earlier);
  records.erase(earlier != records.end() ? earlier : records.begin());
}

void AccessHistory::Recorder::record(uint64_t page, std::span<const NewAccess> accesses) {
  auto& [number, chunk] = chunks_[page / kPagesPerChunk % chunks_.size()];
  if (!chunk || number != page / kPagesPerChunk) {
    number = page / kPagesPerChunk;
    chunk = history_.chunk(number);
  }
  auto& [lock, records] = (*chunk)[page % kPagesPerChunk];
  const std::scoped_lock guard(lock);
  for (const NewAccess& latest : accesses) {
    for (const Record& other : records) {
      if (!races(latest, other)) continue;
      if (const auto byte = latest.access->bytes.first_common(other.access.bytes)) {
        const bool holds =
            latest.known != nullptr && latest.known->held.contains(other.access.ticket);
        on_race_({*operation_, *latest.access, holds}, {*other.operation, other.access},
                 page * kShadowPageBytes + *byte);
      }
    }
  }
  for (const NewAccess& latest : accesses) insert(records, *latest.access);
}

void AccessHistory::Recorder::record(uint64_t address, uint64_t bytes, AccessKind kind) {
  for_each_page(address, bytes, [&](uint64_t page, uint32_t begin, uint32_t end) {
    PageAccess access{{begin, end}, kind};
    record(page, std::array{NewAccess{&access, nullptr}});
  });
}

}  // namespace softwarp::engine
