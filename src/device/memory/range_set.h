#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <utility>

namespace softwarp::device {

/// The addresses [begin, end).
struct Range {
  uint64_t begin = 0;
  uint64_t end = 0;

  [[nodiscard]] uint64_t size() const { return end - begin; }

  bool operator==(const Range&) const = default;
};

/// A set of addresses, kept as ranges that neither overlap nor touch. It serves as a free list.
class RangeSet {
 public:
  void add(Range range);
  void remove(Range range);

  /// Removes `size` bytes that start on a multiple of `alignment`, from a range that fits closely.
  [[nodiscard]] std::optional<Range> take(uint64_t size, uint64_t alignment);

  /// The range that holds `address`.
  [[nodiscard]] std::optional<Range> around(uint64_t address) const;
  [[nodiscard]] bool contains(Range range) const;
  [[nodiscard]] uint64_t bytes() const { return bytes_; }
  /// Each range's end, by its begin.
  [[nodiscard]] const std::map<uint64_t, uint64_t>& ranges() const { return ends_; }

 private:
  using Position = std::map<uint64_t, uint64_t>::const_iterator;

  [[nodiscard]] Position first_ending_after(uint64_t address) const;
  void insert(Range range);
  Position erase(Position position);

  std::map<uint64_t, uint64_t> ends_;
  std::set<std::pair<uint64_t, uint64_t>> by_size_;  ///< Size, then begin.
  uint64_t bytes_ = 0;
};

}  // namespace softwarp::device
