#include "engine/shadow/written_bytes.h"

#include <algorithm>

namespace softwarp::engine {
namespace {

constexpr uint64_t kWordBits = 64;
constexpr auto kRelaxed = std::memory_order_relaxed;

using Word = std::atomic_ref<uint64_t>;

}  // namespace

WrittenBytes::WrittenBytes(uint64_t size)
    : size_(size),
      words_(static_cast<uint64_t*>(std::calloc(size / kWordBits + 1, sizeof(uint64_t))),
             std::free),
      complete_(words_ == nullptr) {}

template <class Visit>
bool WrittenBytes::each_word(uint64_t offset, uint64_t bytes, Visit visit) const {
  for (const uint64_t end = std::min(offset + bytes, size_); offset < end;) {
    const uint64_t count = std::min(end - offset, kWordBits - offset % kWordBits);
    const uint64_t bits = ~uint64_t{0} >> (kWordBits - count) << offset % kWordBits;
    if (!visit(Word(words_.get()[offset / kWordBits]), bits)) return false;
    offset += count;
  }
  return true;
}

void WrittenBytes::add(uint64_t offset, uint64_t bytes) {
  if (offset == 0 && bytes >= size_) complete_ = true;
  if (complete()) return;
  each_word(offset, bytes, [](Word word, uint64_t bits) {
    if (bits == ~uint64_t{0}) {
      word.store(bits, kRelaxed);
    } else if ((word.load(kRelaxed) & bits) != bits) {
      word.fetch_or(bits, kRelaxed);
    }
    return true;
  });
}

bool WrittenBytes::any(uint64_t offset, uint64_t bytes) const {
  return complete() || !each_word(offset, bytes, [](Word word, uint64_t bits) {
           return (word.load(kRelaxed) & bits) == 0;
         });
}

bool WrittenBytes::all(uint64_t offset, uint64_t bytes) const {
  return complete() || each_word(offset, bytes, [](Word word, uint64_t bits) {
           return (word.load(kRelaxed) & bits) == bits;
         });
}

// NOLINTNEXTLINE(misc-no-recursion): it halves the range.
void WrittenBytes::add_from(uint64_t offset, const WrittenBytes& source, uint64_t source_offset,
                            uint64_t bytes) {
  if (source.all(source_offset, bytes)) return add(offset, bytes);
  if (bytes == 1 || !source.any(source_offset, bytes)) return;
  const uint64_t half = bytes / 2;
  add_from(offset, source, source_offset, half);
  add_from(offset + half, source, source_offset + half, bytes - half);
}

}  // namespace softwarp::engine
