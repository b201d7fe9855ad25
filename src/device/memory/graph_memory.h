#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>

#include "device/memory/address_space.h"

namespace softwarp::device {

/// The memory behind graphs' allocation nodes. Thread-safe.
///
/// A block keeps its address, and its share of the card, while a node refers to it or while it is
/// live: from a launch of its allocation node to a free node, cudaFree or cudaFreeAsync.
class GraphMemory {
 public:
  using Block = std::shared_ptr<const Allocation>;

  struct Usage {
    uint64_t used = 0;  ///< By live blocks.
    uint64_t used_peak = 0;
    uint64_t reserved = 0;  ///< By all blocks.
    uint64_t reserved_peak = 0;
  };

  explicit GraphMemory(AddressSpace& space) : space_(space) {}
  GraphMemory(const GraphMemory&) = delete;
  GraphMemory& operator=(const GraphMemory&) = delete;
  ~GraphMemory();

  /// A block that is not yet live. `grants` give other devices access. Throws Error(InvalidDevice)
  /// for
  /// one without peer access to `device`.
  [[nodiscard]] Block create(int device, uint64_t size, std::span<const AccessGrant> grants = {});
  /// The block that starts at `address`, or null.
  [[nodiscard]] Block find(uint64_t address) const;

  [[nodiscard]] bool live(const Block& block) const;
  /// False if the block was in that state already.
  bool set_live(const Block& block, bool live);

  [[nodiscard]] Usage usage(int device) const;
  void reset_used_peak(int device);
  void reset_reserved_peak(int device);

 private:
  void destroy(const Allocation& allocation);

  AddressSpace& space_;
  mutable std::mutex mutex_;
  std::map<int, Usage> usage_;
  std::map<uint64_t, std::weak_ptr<const Allocation>> blocks_;
  std::map<uint64_t, Block> live_;
};

}  // namespace softwarp::device
