#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "device/memory/address_space.h"
#include "support/descriptor.h"

namespace softwarp::device {

/// What cuMemCreate makes: memory of a card that has no address of its own. Not thread-safe.
///
/// While it has one mapping at a time it is anonymous, and so as fast as any other. A second
/// mapping or an export moves it into a file for good.
class PhysicalMemory {
 public:
  /// Throws Error(OutOfMemory).
  PhysicalMemory(AddressSpace& space, int device, uint64_t size, bool exportable);
  /// From a descriptor that share() returned, in any process. The caller keeps it.
  PhysicalMemory(AddressSpace& space, int descriptor);
  PhysicalMemory(const PhysicalMemory&) = delete;
  PhysicalMemory& operator=(const PhysicalMemory&) = delete;
  ~PhysicalMemory();

  [[nodiscard]] void* handle() const { return handle_; }
  [[nodiscard]] int device() const { return device_; }
  [[nodiscard]] uint64_t size() const { return size_; }
  [[nodiscard]] bool exportable() const { return exportable_; }

  /// `pages` are reserved and fresh, and at most size() long.
  void map(Range pages);
  /// Leaves the pages fresh. `keep` is false if the contents will never be needed again.
  void unmap(Range pages, bool keep);

  /// A new descriptor, which the program owns.
  [[nodiscard]] int share();

 private:
  [[nodiscard]] Allocation describe() const;
  void move_into_file();
  void unpark();

  AddressSpace& space_;
  void* handle_;
  int device_ = 0;
  uint64_t size_ = 0;
  bool exportable_ = true;
  bool imported_ = false;

  // At most one of these three holds the contents; none does before the first mapping.
  std::optional<Range> mapped_;
  std::optional<Range> parked_;  ///< A private reservation that keeps the pages while unmapped.
  Descriptor file_;

  uint64_t object_ = 0;  ///< Its name in the ledger, once it is exported or imported.
};

}  // namespace softwarp::device
