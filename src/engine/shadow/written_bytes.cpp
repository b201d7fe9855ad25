#include "engine/shadow/written_bytes.h"

#include <algorithm>
#include <cstdlib>

namespace softwarp::engine {
namespace {

constexpr uint64_t kWordBits = 64;
constexpr auto kRelaxed = std::memory_order_relaxed;

using Word = std::atomic_ref<uint64_t>;

}  // namespace

WrittenBytes::~WrittenBytes() { std::free(words_); }

template <class Visit>
bool WrittenBytes::each_word(uint64_t offset, uint64_t bytes, Visit visit) const {
  uint64_t* const words = words_.load(std::memory_order_acquire);
  uint64_t none = 0;
  for (const uint64_t end = std::min(offset + bytes, size_); offset < end;) {
    const uint64_t count = std::min(end - offset, kWordBits - offset % kWordBits);
    const uint64_t bits = ~uint64_t{0} >> (kWordBits - count) << offset % kWordBits;
    if (!visit(Word(words != nullptr ? words[offset / kWordBits] : none), bits)) return false;
    offset += count;
  }
  return true;
}

void WrittenBytes::add(uint64_t offset, uint64_t bytes) {
  if (offset == 0 && bytes >= size_) complete_ = true;
  if (complete()) return;
  if (words_.load(kRelaxed) == nullptr) {
    auto* words = static_cast<uint64_t*>(std::calloc(size_ / kWordBits + 1, sizeof(uint64_t)));
    if (words == nullptr) complete_ = true;
    if (uint64_t* none = nullptr; !words_.compare_exchange_strong(none, words)) std::free(words);
  }
  each_word(offset, bytes, [](Word word, uint64_t bits) {
    if (bits == ~uint64_t{0}) {
      word.store(bits, std::memory_order_release);
    } else if ((word.load(kRelaxed) & bits) != bits) {
      word.fetch_or(bits, std::memory_order_release);
    }
    return true;
  });
}

bool WrittenBytes::any(uint64_t offset, uint64_t bytes) const {
  return complete() || !each_word(offset, bytes, [](Word word, uint64_t bits) {
           return (word.load(std::memory_order_acquire) & bits) == 0;
         });
}

bool WrittenBytes::all(uint64_t offset, uint64_t bytes) const {
  return complete() || each_word(offset, bytes, [](Word word, uint64_t bits) {
           return (word.load(kRelaxed) & bits) == bits;
         });
}

uint64_t WrittenBytes::first_unwritten(uint64_t offset, uint64_t bytes) const {
  while (bytes > 1) {
    const uint64_t half = bytes / 2;
    const bool is_in_second = all(offset, half);
    offset += is_in_second ? half : 0;
    bytes = is_in_second ? bytes - half : half;
  }
  return offset;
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
