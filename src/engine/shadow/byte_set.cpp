#include "engine/shadow/byte_set.h"

#include <bit>

namespace softwarp::engine {
namespace {

/// The bits of word `index` that lie in [begin, end).
uint64_t range_bits(uint32_t index, uint32_t begin, uint32_t end) {
  const uint32_t low = std::max(begin, index * 64);
  const uint32_t high = std::min(end, index * 64 + 64);
  return low < high ? ~uint64_t{0} >> (64 - (high - low)) << low % 64 : 0;
}

}  // namespace

uint64_t ByteSet::word(uint32_t index) const {
  return bits_ ? (*bits_)[index] : range_bits(index, begin_, end_);
}

void ByteSet::expand() {
  if (bits_) return;
  auto bits = std::make_unique<Bitmap>();
  for (uint32_t i = begin_ / kWordBits; i * kWordBits < end_; ++i) (*bits)[i] = word(i);
  bits_ = std::move(bits);
}

void ByteSet::add_slowly(uint32_t begin, uint32_t end) {
  if (empty()) {
    *this = {begin, end};
    return;
  }
  expand();
  for (uint32_t i = begin / kWordBits; i * kWordBits < end; ++i)
    (*bits_)[i] |= range_bits(i, begin, end);
  begin_ = std::min(begin_, begin);
  end_ = std::max(end_, end);
}

void ByteSet::add(const ByteSet& other) {
  if (!other.bits_) return add(other.begin_, other.end_);
  if (!bits_ && begin_ <= other.begin_ && other.end_ <= end_) return;
  if (empty()) begin_ = end_ = other.begin_;
  expand();
  for (uint32_t i = other.begin_ / kWordBits; i * kWordBits < other.end_; ++i)
    (*bits_)[i] |= (*other.bits_)[i];
  begin_ = std::min(begin_, other.begin_);
  end_ = std::max(end_, other.end_);
}

void ByteSet::trim(const ByteSet& other) {
  if (bits_ || (!other.bits_ && (other.begin_ <= begin_ || other.end_ >= end_))) remove(other);
}

void ByteSet::remove(const ByteSet& other) {
  const uint32_t low = std::max(begin_, other.begin_);
  const uint32_t high = std::min(end_, other.end_);
  if (low >= high) return;
  if (!other.bits_ && low == begin_ && high == end_) {
    *this = {};
  } else if (!bits_ && !other.bits_ && (low == begin_ || high == end_)) {
    *this = low == begin_ ? ByteSet(high, end_) : ByteSet(begin_, low);
  } else {
    expand();
    for (uint32_t i = low / kWordBits; i * kWordBits < high; ++i) (*bits_)[i] &= ~other.word(i);
    while (begin_ < end_ && (*bits_)[begin_ / kWordBits] == 0)
      begin_ = (begin_ / kWordBits + 1) * kWordBits;
    if (begin_ >= end_) *this = {};
  }
}

std::optional<uint32_t> ByteSet::first_common(const ByteSet& other) const {
  const uint32_t low = std::max(begin_, other.begin_);
  const uint32_t high = std::min(end_, other.end_);
  if (low >= high) return std::nullopt;
  for (uint32_t i = low / kWordBits; i * kWordBits < high; ++i) {
    if (const uint64_t common = word(i) & other.word(i))
      return i * kWordBits + std::countr_zero(common);
  }
  return std::nullopt;
}

void ByteSet::compact() {
  if (!bits_) return;
  for (uint32_t i = begin_ / kWordBits; i * kWordBits < end_; ++i) {
    if ((*bits_)[i] != range_bits(i, begin_, end_)) return;
  }
  bits_.reset();
}

}  // namespace softwarp::engine
