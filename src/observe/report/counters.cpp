#include "observe/report/counters.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <functional>
#include <map>

#include "support/descriptor.h"
#include "support/error.h"
#include "support/text.h"

namespace softwarp::observe {
namespace {

constexpr size_t kSlots = 16384;
constexpr size_t kTextBytes = 2 << 20;
/// Text that only the kinds with few rows may use.
constexpr size_t kReservedTextBytes = 256 << 10;

/// So that a flood of one kind leaves room for the others.
constexpr uint32_t row_limit(Kind kind) {
  switch (kind) {
    case Kind::Program:
    case Kind::Note: return 32;
    case Kind::Fault:
    case Kind::Finding:
    case Kind::Warning: return 100;
    case Kind::Failure:
    case Kind::Suppressed:
    case Kind::RefusedQuery:
    case Kind::AllowedQuery:
    case Kind::DroppedWork:
    case Kind::AllowedWork: return 256;
    case Kind::Kernel: return 4096;
    case Kind::Gemm:
    case Kind::Operator: return 2048;
    default: return 1024;
  }
}

}  // namespace

std::string Counters::shortened(std::string text) {
  if (text.size() <= Counters::kLongestText) return text;
  return std::string(utf8_prefix(text, kLongestText - 3)).append("...");
}

struct Counters::Slot {
  std::atomic<uint64_t> hash;  ///< 0 while the slot is free.
  std::atomic<uint64_t> count;
  std::atomic<double> amount;
  std::atomic<CardKey> card;
  /// Where its text ends, times 2^16, plus its length. Written last; 0 until then.
  std::atomic<uint64_t> text;
  std::atomic<Kind> kind;
};

struct Counters::Layout {
  std::atomic<bool> claimed;
  std::atomic<pid_t> watchdog;
  std::atomic<uint64_t> text_used;
  std::array<std::atomic<uint32_t>, 32> rows;  ///< By Kind.
  std::array<Slot, kSlots> slots;
  std::array<char, kTextBytes> text;
};

Counters::Counters(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  // Not sparse: touching a hole in a full file system would raise SIGBUS.
  if (file) errno = posix_fallocate(file.get(), 0, sizeof(Layout));
  void* start = !file || errno != 0 ? MAP_FAILED
                                    : mmap(nullptr, sizeof(Layout), PROT_READ | PROT_WRITE,
                                           MAP_SHARED, file.get(), 0);
  if (start == MAP_FAILED) {
    throw Error(Status::OutOfMemory, "cannot keep the report's counters in {}: {}", path,
                system_reason());
  }
  madvise(start, sizeof(Layout), MADV_DONTDUMP);
  layout_ = static_cast<Layout*>(start);
}

Counters::~Counters() { munmap(layout_, sizeof(Layout)); }

void Counters::add(Kind kind, CardKey card, std::string_view key, double amount, uint64_t count,
                   const Describe& describe) {
  Slot* slot = find(kind, card, key, describe);
  if (slot == nullptr) slot = find(kind, card, {}, nullptr);
  if (slot == nullptr) return;
  slot->count += count;
  if (amount != 0) slot->amount += amount;
}

Counters::Slot* Counters::find(Kind kind, CardKey card, std::string_view key,
                               const Describe& describe) {
  constexpr uint64_t kOdd = 0x9e3779b97f4a7c15;
  const auto index = static_cast<size_t>(kind);
  const uint64_t mixed = (std::hash<std::string_view>{}(key) + (card * kOdd + index) * kOdd) * kOdd;
  const uint64_t hash = std::max<uint64_t>(mixed, 1);
  for (size_t probe = 0; probe < kSlots; ++probe) {
    Slot& slot = layout_->slots[((hash >> 40) + probe) % kSlots];
    uint64_t found = slot.hash;
    if (found == 0) {
      const size_t reserved = row_limit(kind) > 1024 ? kReservedTextBytes : kLongestText;
      const bool full =
          layout_->rows[index] >= row_limit(kind) || layout_->text_used + reserved > kTextBytes;
      if (full && !key.empty()) return nullptr;
      if (slot.hash.compare_exchange_strong(found, hash)) {
        found = hash;
        ++layout_->rows[index];
      }
    }
    if (found != hash) continue;
    // Whoever took the slot may have died before setting its text, so any process may set it.
    if (slot.text == 0) {
      const std::string text = describe != nullptr ? describe(key) : std::string(key);
      set_text(slot, kind, card, kind >= Kind::Finding ? text : shortened(text));
    }
    return &slot;
  }
  return nullptr;
}

void Counters::set_text(Slot& slot, Kind kind, CardKey card, std::string_view text) {
  // Rows are ordered by `end`, and the extra byte keeps that unique even for empty text.
  const uint64_t end = layout_->text_used += text.size() + 1;
  if (end > kTextBytes) text = {};
  if (!text.empty()) std::ranges::copy(text, &layout_->text[end - text.size()]);
  slot.kind = kind;
  slot.card = card;
  slot.text = end << 16 | text.size();
}

std::vector<Row> Counters::rows() const {
  std::map<uint64_t, Row> ordered;
  for (const Slot& slot : layout_->slots) {
    const uint64_t text = slot.text;
    const uint64_t end = text >> 16;
    const uint64_t length = text & 0xffff;
    if (text == 0 || slot.count == 0) continue;
    Row& row = ordered[end] = {slot.kind, slot.card, {}, slot.count, slot.amount};
    if (end <= kTextBytes && length < end)
      row.text.assign(layout_->text.data() + end - length, length);
  }
  std::vector<Row> rows;
  rows.reserve(ordered.size());
  for (auto& [end, row] : ordered) rows.push_back(std::move(row));
  return rows;
}

bool Counters::claim_report() { return !layout_->claimed.exchange(true); }

std::atomic<pid_t>& Counters::watchdog() { return layout_->watchdog; }

}  // namespace softwarp::observe
