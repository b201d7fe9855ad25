#pragma once

#include <cstdint>

#include "engine/interpreter/async_work.h"
#include "ir/matrix_descriptor.h"

namespace softwarp::engine::interpreter {

/// The tensor memory and shared memory of one of the one or two blocks (.cta_group) that a tcgen05
/// instruction works on.
class TensorBlock {
 public:
  /// With two blocks, `which` is 0 for the even rank of the issuer's pair and 1 for the odd.
  TensorBlock(const Issuer& issuer, uint32_t blocks, uint32_t which);

  /// `count` columns of 128 lanes each, from that of `address` on. They must be allocated.
  [[nodiscard]] uint32_t* columns(uint32_t address, uint32_t count) const;
  /// The 16 bytes at an address in its shared memory. Faults if they are out of bounds.
  [[nodiscard]] const std::byte* chunk(uint32_t address) const;

 private:
  const Issuer& issuer_;
  BlockState* block_;
};

using MatrixLayout = ir::MatrixDescriptor<uint32_t, bool>;
/// Decodes a tcgen05 shared-memory descriptor. Faults on the modes that are not supported.
MatrixLayout read_descriptor(const Issuer& issuer, uint64_t descriptor);

/// Queues work behind the rest of the issuing warp's.
void add_to_pipeline(const Issuer& issuer, Task task);

}  // namespace softwarp::engine::interpreter
