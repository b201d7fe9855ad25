#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "ir/kernel.h"
#include "support/dim3.h"

namespace softwarp::ir {

/// Whether a kernel's results may depend on the order of its blocks. They may if it has:
///
/// - a volatile load of global memory, or an atomic on it other than an integer reduction;
/// - printf or malloc;
/// - a store whose address is read from memory, or is the same for blocks along an axis;
/// - a load through a pointer that it also stores through, from an address that it does not store
///   to.
///
/// This is an estimate from the form of addresses. It overlooks blocks that compute overlapping
/// ranges from their indices, and pointers that overlap without being equal.
class Interference {
 public:
  explicit Interference(const Kernel& kernel);

  [[nodiscard]] bool is_possible(Dim3 grid, std::span<const std::byte> parameters) const;
  /// A store that ends a plain read-modify-write of a word that blocks may share, as an index
  /// through all the kernel's instructions.
  [[nodiscard]] std::optional<uint32_t> find_shared_update(Dim3 grid) const;

  /// A bit for each 8-byte word of the parameters that a value is computed from. The last two are
  /// for the addresses of variables, and for pointers that are read from memory.
  using Pointers = uint64_t;
  /// A bit for each component of the block's index that a value is computed from.
  using Axes = uint8_t;

 private:
  struct Store {
    uint32_t step;
    Axes axes;  ///< None, if the address is read from memory.
    bool is_update;
  };

  bool communicates_ = false;
  std::vector<Store> stores_;
  /// Pairs of a load's and a store's pointers that must not be the same.
  std::vector<std::pair<Pointers, Pointers>> hazards_;
};

}  // namespace softwarp::ir
