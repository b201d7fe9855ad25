#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <span>

#include "device/memory/range_set.h"
#include "device/streams/work.h"

namespace softwarp::device {

/// Runs a stream's work in a dry run, against a sparse shadow of device memory, which stays
/// untouched.
///
/// What small copies and fills write is remembered until work is skipped, since that might have
/// written anywhere. Everything else reads as zeros. Thread-safe.
class DryMemory {
 public:
  static constexpr uint64_t kLargestKept = uint64_t{1} << 20;

  void run(const KernelLaunch& /*kernel*/) { skip(); }
  void run(const LibraryCall& /*call*/) { skip(); }
  void run(const HostCall& call) { call.run(); }
  void run(const Copy& copy);
  void run(const Fill& fill);
  /// Does the writes alone: a wait may be for what a skipped kernel would have written.
  void run(const StreamMemOps& words);

  /// Reads a card's memory. Returns whether the bytes are what a real run would have.
  [[nodiscard]] bool read_known(uint64_t address, std::span<std::byte> bytes);
  /// Marks the range as unknown, for skipped work that would have written only there.
  void invalidate(Range range);

 private:
  static constexpr uint64_t kPage = 4096;
  static constexpr size_t kMaxPages = 16384;

  void skip();
  void forget_all();
  void forget(Range range);
  void skip_copy(const Copy& copy);
  /// Each takes one row. read() returns whether the bytes are what a real run would have.
  bool read(uint64_t address, std::byte* bytes, uint64_t size);
  void write(uint64_t address, const std::byte* bytes, uint64_t size, bool real);

  std::mutex mutex_;
  bool skipped_ = false;  ///< Until work is skipped, real memory holds variables' initial values.
  std::map<uint64_t, std::array<std::byte, kPage>> pages_;  ///< By address.
  RangeSet known_;
};

}  // namespace softwarp::device
