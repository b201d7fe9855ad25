#include "engine/interpreter/tensor_memory.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "engine/interpreter/handlers.h"
#include "engine/interpreter/shared_matrix.h"
#include "support/shuffle.h"

// PTX ISA, "TensorCore 5th Generation Family Instructions". tcgen05.mma is in tensor_mma.cpp.

namespace softwarp::engine::interpreter {
namespace {

using ir::kTensorColumns;
using ir::kTensorLanes;
using ir::kTensorLaneShift;

constexpr uint32_t kAllocationUnit = 32;
/// When a warp has queued this many operations, the oldest is run.
constexpr size_t kMaxPipelineDepth = 1 << 12;

uint32_t column_of(uint32_t address) { return address % (1U << kTensorLaneShift); }

/// A bit for each unit that these columns touch. They must be within the memory.
uint32_t units_of(uint32_t column, uint32_t count) {
  const uint32_t last = (column + count - 1) / kAllocationUnit;
  return (2U << last) - (1U << column / kAllocationUnit);
}

uint32_t read_count(const Issuer& issuer, size_t index) {
  const auto count = issuer.operand<uint32_t>(index);
  if (!std::has_single_bit(count) || count < kAllocationUnit || count > kTensorColumns) {
    issuer.fault(
        Status::IllegalInstruction,
        fmt::format(
            "invalid count of {} tensor memory columns; it must be a power of two from 32 to 512",
            count));
  }
  return count;
}

void copy_to_tensor_memory(const TensorBlock& block, ir::TensorForm form, uint32_t address,
                           const SharedMatrix& source) {
  constexpr uint32_t kWords = sizeof(Chunk) / sizeof(uint32_t);
  uint32_t* cells = block.columns(address, kWords * form.chunks);
  for (uint32_t i = 0; i < form.chunks; ++i, cells += size_t{kWords} * kTensorLanes) {
    std::array<uint32_t, kTensorLanes> addresses{};
    for (uint32_t lane = 0; lane < kTensorLanes; ++lane) {
      const uint32_t group = form.row_groups >> (lane / kWarpSize * 2) & 3;
      addresses[lane] = source.k_major_address(group * kWarpSize + lane % kWarpSize, i);
    }
    const std::byte* shared = block.shared_up_to(std::ranges::max(addresses));
    for (uint32_t lane = 0; lane < kTensorLanes; ++lane) {
      Chunk chunk;
      std::memcpy(&chunk, shared + addresses[lane], sizeof(chunk));
      if (form.packed_bits != 0) chunk = unpacked(chunk, form.packed_bits);
      const auto words = std::bit_cast<std::array<uint32_t, kWords>>(chunk);
      for (uint32_t word = 0; word < kWords; ++word)
        cells[word * kTensorLanes + lane] = words[word];
    }
  }
}

}  // namespace

TensorBlock::TensorBlock(const Issuer& issuer, uint32_t blocks, uint32_t which)
    : issuer_(issuer), block_(&issuer.warp->block) {
  if (blocks == 1) return;
  const uint32_t rank = (block_->rank & ~1U) + which;
  if (block_->cluster.size() % 2 != 0) {
    issuer.fault(Status::IllegalInstruction, ".cta_group::2 needs clusters of an even size");
  }
  block_ = block_->cluster[rank];
}

uint32_t* TensorBlock::columns(uint32_t address, uint32_t count) const {
  AsyncState& async_state = async_state_of(*block_);
  const uint32_t first = column_of(address);
  if (first + count > kTensorColumns || (units_of(first, count) & ~async_state.allocated) != 0) {
    issuer_.fault(Status::IllegalAddress,
                  fmt::format("columns {} to {} of tensor memory are not all allocated", first,
                              first + count - 1));
  }
  return async_state.column(first);
}

const std::byte* TensorBlock::shared_up_to(uint32_t last_chunk) const {
  if (last_chunk + sizeof(Chunk) > block_->grid.shared_bytes) {
    issuer_.fault(
        Status::IllegalAddress,
        fmt::format("a matrix descriptor leads to {:#x}, outside shared memory", last_chunk));
  }
  return block_->shared;
}

// The manual leaves the direction open. CUTLASS's example 1cta_mma_a_from_tmem.py records a B200's:
// in each group of 32 lanes, a lane takes the next one's value, and the last keeps its own.
void TensorBlock::shift_down(uint32_t address) const {
  constexpr uint32_t kColumns = 8;
  uint32_t* cells = columns(address, kColumns);
  for (uint32_t first = 0; first < kColumns * kTensorLanes; first += kWarpSize)
    std::shift_left(cells + first, cells + first + kWarpSize, 1);
}

void add_to_pipeline(const Issuer& issuer, Task task) {
  AsyncState::Pipeline& pipeline = async_state_of(issuer.warp->block).pipelines[issuer.warp->index];
  if (pipeline.tasks.size() >= kMaxPipelineDepth) pipeline.run_until(pipeline.done + 1);
  pipeline.tasks.push_back(std::move(task));
}

const Step* run_tensor_allocate(const Step* step, Warp& warp) {
  warp.require_all_lanes(step);
  const uint32_t count = read_count({step, &warp, 0}, 0);
  AsyncState& async_state = async_state_of(warp.block);
  if (!async_state.tensor_memory)
    async_state.tensor_memory =
        std::make_unique<Scratch>(sizeof(uint32_t) * kTensorColumns * kTensorLanes);
  for (uint32_t column = 0; column < kTensorColumns; column += count) {
    if ((async_state.allocated & units_of(column, count)) != 0) continue;
    async_state.allocated |= units_of(column, count);
    async_state.allocation = step;
    if (warp.block.grid.shuffle) {
      poison(reinterpret_cast<std::byte*>(async_state.column(column)),
             sizeof(uint32_t) * kTensorLanes * count);
    }
    warp.block.code.simd().fill(warp.at<uint32_t>(step->results[0]), column, kAllLanes);
    return step + 1;
  }
  return warp.yield(step);  // Until another warp frees some.
}

const Step* run_tensor_free(const Step* step, Warp& warp) {
  warp.require_all_lanes(step);
  const Issuer issuer{step, &warp, 0};
  const auto address = issuer.operand<uint32_t>(0);
  const uint32_t count = read_count(issuer, 1);
  static_cast<void>(TensorBlock(issuer, 1, 0).columns(address, count));
  warp.block.async_state->allocated &= ~units_of(column_of(address), count);
  ++warp.block.changes;
  return step + 1;
}

const Step* run_tensor_memory_copy(const Step* step, Warp& warp) {
  const auto form = ir::TensorForm::of(step->immediate);
  for_each_lane(warp.active, [&](uint32_t lane) {
    const Issuer issuer{step, &warp, lane};
    const auto address = issuer.operand<uint32_t>(0);
    if (address >> kTensorLaneShift != 0) {
      issuer.fault(
          Status::NotSupported,
          fmt::format("tcgen05.{} at tensor memory lane {} is not supported, only at lane 0",
                      form.shifts ? "shift" : "cp", address >> kTensorLaneShift));
    }
    if (form.shifts) {
      return add_to_pipeline(issuer, [=] {
        for (uint32_t i = 0; i < form.cta_group; ++i)
          TensorBlock(issuer, form.cta_group, i).shift_down(address);
      });
    }
    const SharedMatrix source(issuer, issuer.operand<uint64_t>(1), {.chunks = form.chunks});
    add_to_pipeline(issuer, [=] {
      for (uint32_t i = 0; i < form.cta_group; ++i)
        copy_to_tensor_memory({issuer, form.cta_group, i}, form, address, source);
    });
  });
  return step + 1;
}

const Step* run_tensor_commit(const Step* step, Warp& warp) {
  AsyncState::Pipeline* pipeline = &async_state_of(warp.block).pipelines[warp.index];
  const auto drain = [pipeline, count = pipeline->issued()] { pipeline->run_until(count); };
  for_each_lane(warp.active, [&](uint32_t lane) {
    const Issuer issuer{step, &warp, lane};
    const auto mbarrier = issuer.operand<uint32_t>(0);
    if (!ir::TensorForm::of(step->immediate).multicast) {
      return issuer.signal_after(mbarrier, 1, 0, drain);
    }
    for_each_lane(issuer.operand<uint32_t>(1) & 0xffff, [&](uint32_t rank) {
      issuer.signal_after(ir::in_block(mbarrier, rank), 1, 0, drain);
    });
  });
  return step + 1;
}

const Step* run_tensor_drain(const Step* step, Warp& warp) {
  AsyncState::Pipeline& pipeline = async_state_of(warp.block).pipelines[warp.index];
  pipeline.run_until(pipeline.issued());
  return step + 1;
}

}  // namespace softwarp::engine::interpreter
