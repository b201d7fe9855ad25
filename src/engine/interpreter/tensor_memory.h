#pragma once

#include <cstdint>

#include "engine/interpreter/async_work.h"
#include "ir/matrix_descriptor.h"

namespace softwarp::engine::interpreter {

/// One block of the one or two that a tcgen05 instruction works on, as its issuer sees it.
class TensorBlock {
 public:
  /// With two blocks, `which` is 0 for the even rank of the issuer's pair and 1 for the odd.
  TensorBlock(const Issuer& issuer, uint32_t blocks, uint32_t which);

  /// `count` columns of 128 lanes each, from that of `address` on. They must be allocated.
  [[nodiscard]] uint32_t* columns(uint32_t address, uint32_t count) const;
  /// 16 bytes of its shared memory.
  [[nodiscard]] const std::byte* chunk(uint32_t address) const;

 private:
  const Issuer& issuer_;
  BlockState* block_;
};

using Described = ir::DescribedMatrix<uint32_t, bool>;
Described read_descriptor(const Issuer& issuer, uint64_t descriptor);

/// Queues work behind the rest of the issuing warp's.
void add_to_pipeline(const Issuer& issuer, Task task);

}  // namespace softwarp::engine::interpreter
