#include "engine/interpreter/check/async_accesses.h"

#include <algorithm>
#include <array>

#include "engine/interpreter/async_work.h"
#include "engine/interpreter/bulk_copy.h"
#include "engine/interpreter/check/block_checker.h"
#include "engine/interpreter/tensor_box.h"
#include "engine/interpreter/tensor_product.h"
#include "engine/interpreter/warpgroup_layout.h"

namespace softwarp::engine::interpreter {
namespace {

using ir::Op;
using AsyncAccess = RaceDetector::AsyncAccess;

constexpr uint32_t kAllLaneGroups = 0xff;

ClusterChecker& cluster_of(const Warp& warp) { return BlockChecker::of(warp.block).cluster(); }

uint32_t column_of(uint32_t address) { return address % (1U << ir::kTensorLaneShift); }

/// A bulk copy's access to `bytes` at a shared::cluster address.
void access_range(const Issuer& issuer, Moment moment, bool writes, uint32_t address,
                  uint32_t bytes) {
  const BlockState& block = issuer.warp->block;
  if (address >> ir::kRankShift >= block.cluster.size()) return;
  const BlockState& owner = *block.cluster[address >> ir::kRankShift];
  const uint32_t offset = ir::in_block(address, 0);
  cluster_of(*issuer.warp)
      .races.check_shared({issuer.step, *issuer.warp, issuer.lane, moment, writes, owner},
                          {&offset, 1}, bytes);
  if (writes) BlockChecker::of(owner).undefined().define_shared(offset, bytes);
}

void check_bulk_copy(const Issuer& issuer) {
  const Warp& warp = *issuer.warp;
  ThreadClocks& clocks = cluster_of(warp).clocks;
  const auto form = ir::BulkForm::of(issuer.step->immediate);
  const auto bytes = issuer.operand<uint32_t>(2);
  const auto source = issuer.operand<uint64_t>(1);
  const bool reads_shared = ir::space_of(source) == ir::Space::Shared;
  if (bytes == 0) return;
  if (!form.uses_mbarrier) {
    if (reads_shared)
      access_range(issuer, clocks.issue(warp, Pipeline::Bulk), false, source, bytes);
    return;
  }
  for_each_receiver(form, issuer.operand<uint64_t>(0), issuer.operand<uint32_t>(3),
                    issuer.operand<uint32_t>(4), [&](uint32_t target, uint32_t mbarrier) {
                      const Moment moment = clocks.issue_to_mbarrier(warp, mbarrier);
                      if (reads_shared) access_range(issuer, moment, false, source, bytes);
                      if (!form.reduces) access_range(issuer, moment, true, target, bytes);
                    });
}

void check_tensor_copy(const Issuer& issuer) {
  const Warp& warp = *issuer.warp;
  ThreadClocks& clocks = cluster_of(warp).clocks;
  const auto form = ir::BulkForm::of(issuer.step->immediate);
  const TensorBox box(issuer, form);
  const auto bytes = static_cast<uint32_t>(box.rows() * box.shared_pitch());
  const auto shared = issuer.operand<uint32_t>(1);
  if (!form.uses_mbarrier)
    return access_range(issuer, clocks.issue(warp, Pipeline::Bulk), false, shared, bytes);
  for_each_receiver(form, shared, issuer.operand<uint32_t>(2), issuer.operand<uint32_t>(3),
                    [&](uint32_t target, uint32_t mbarrier) {
                      access_range(issuer, clocks.issue_to_mbarrier(warp, mbarrier), true, target,
                                   bytes);
                    });
}

/// Calls `visit(access)` with a read in each block that a tcgen05 operation works on.
template <class Visit>
void for_each_block(const Issuer& issuer, Visit visit) {
  const Warp& warp = *issuer.warp;
  const uint32_t count = ir::TensorForm::of(issuer.step->immediate).cta_group;
  const uint32_t first = warp.block.rank & ~(count - 1);
  const Moment moment = cluster_of(warp).clocks.issue(warp, Pipeline::TensorCore);
  for (size_t rank = first; rank < std::min<size_t>(first + count, warp.block.cluster.size());
       ++rank)
    visit(AsyncAccess{issuer.step, warp, issuer.lane, moment, false, *warp.block.cluster[rank]});
}

void read_matrix(const AsyncAccess& access, const SharedMatrix& matrix, uint32_t first,
                 uint32_t count) {
  std::array<uint32_t, kMaxTensorN> addresses{};
  for (uint32_t chunk = 0; chunk < matrix.shape().chunks; ++chunk) {
    matrix.list_chunks(chunk, first, count, addresses.data());
    cluster_of(access.warp).races.check_shared(access, {addresses.data(), count}, sizeof(Chunk));
  }
}

// The scale factors and the sparsity metadata are left out.
void check_tensor_mma(const Issuer& issuer) {
  const TensorProduct product = decode_tensor_mma(issuer);
  const uint32_t half = product.d_address >> ir::kTensorLaneShift == 0 ? 0x55 : 0xaa;
  const uint32_t groups = product.uses_half_lanes() ? half : kAllLaneGroups;
  RaceDetector& races = cluster_of(*issuer.warp).races;
  for_each_block(issuer, [&](AsyncAccess access) {
    if (product.form.a_in_tensor_memory) {
      races.check_tensor_memory(access, column_of(product.a_address),
                                4 * product.a.matrix.shape().chunks, groups);
    } else {
      read_matrix(access, product.a.matrix, 0, product.rows);
    }
    if (product.column_shift == 0)
      read_matrix(access, product.b.matrix, 0, product.n / product.form.cta_group);
    access.writes = true;
    races.check_tensor_memory(access, column_of(product.d_address), product.n / product.parts,
                              groups);
  });
}

void check_tensor_memory_copy(const Issuer& issuer) {
  const auto form = ir::TensorForm::of(issuer.step->immediate);
  if (form.shifts) return;
  const SharedMatrix source(issuer, issuer.operand<uint64_t>(1), {.chunks = form.chunks});
  const uint32_t rows = ((form.row_groups >> 6) + 1) * kWarpSize;
  for_each_block(issuer, [&](AsyncAccess access) {
    read_matrix(access, source, 0, rows);
    access.writes = true;
    cluster_of(access.warp)
        .races.check_tensor_memory(access, column_of(issuer.operand<uint32_t>(0)), 4 * form.chunks,
                                   kAllLaneGroups);
  });
}

void check_tensor_commit(const Issuer& issuer) {
  ThreadClocks& clocks = cluster_of(*issuer.warp).clocks;
  const auto mbarrier = issuer.operand<uint32_t>(0);
  clocks.commit(*issuer.warp, Pipeline::TensorCore);
  if (!ir::TensorForm::of(issuer.step->immediate).multicast)
    return clocks.signal_when_done(*issuer.warp, mbarrier);
  for_each_lane(issuer.operand<uint32_t>(1) & 0xffff, [&](uint32_t rank) {
    clocks.signal_when_done(*issuer.warp, ir::in_block(mbarrier, rank));
  });
}

template <void (*Check)(const Issuer&)>
const Step* run_each_lane(const Step* step, Warp& warp) {
  const Step* next = run_plain(step, warp);
  for_each_lane(warp.active, [&](uint32_t lane) { Check({step, &warp, lane}); });
  return next;
}

const Step* run_tensor_access(const Step* step, Warp& warp) {
  const Step* next = run_plain(step, warp);
  const ir::Instruction& instruction = warp.block.code.instruction(step);
  const bool writes = instruction.op == Op::TensorStore;
  const auto last = static_cast<uint32_t>(
      (writes ? instruction.operands.size() - 1 : instruction.results.size()) - 1);
  const auto form = ir::TensorAccessForm::of(step->immediate);
  const std::span addresses(warp.at<uint32_t>(warp.block.code.operand(step, 0)), kWarpSize);
  ClusterChecker& cluster = cluster_of(warp);
  const Moment moment =
      cluster.clocks.issue(warp, writes ? Pipeline::TensorStore : Pipeline::TensorLoad);
  // In every shape, each half of the warp has one range of columns, in one group of lanes.
  for (const uint32_t lane : {0U, kWarpSize / 2}) {
    const auto [low, high] =
        std::ranges::minmax(addresses.subspan(lane, kWarpSize / 2), {}, column_of);
    const uint32_t group = (low >> ir::kTensorLaneShift) / RaceDetector::kTensorLanesPerCell;
    cluster.races.check_tensor_memory(
        {step, warp, lane, moment, writes, warp.block}, column_of(low),
        column_of(high) - column_of(low) + form.column(last) + form.columns, 1U << group);
  }
  return next;
}

const Step* run_warpgroup_mma(const Step* step, Warp& warp) {
  const Step* next = run_plain(step, warp);
  const PendingMma& mma = warp.block.async_state->warpgroup_queues[warp.index].pending.back();
  const auto form = ir::WarpgroupForm::of(step->immediate);
  ClusterChecker& cluster = cluster_of(warp);
  const Moment moment = cluster.clocks.issue(warp, Pipeline::Warpgroup);
  const auto read = [&](const SharedOperand& operand, uint32_t first, uint32_t count,
                        uint32_t k_tiles) {
    std::array<uint32_t, kMaxTensorN> rows{};
    for (uint32_t k = 0; k < k_tiles; ++k) {
      operand.find_rows(first, count, k, rows.data());
      cluster.races.check_shared({step, warp, 0, moment, false, warp.block},
                                 {rows.data(), size_t{count} * ir::kTileRows}, ir::kTileRowBytes);
    }
  };
  if (cluster.leads_wgmma(warp))
    read({mma.b_descriptor, form.transposes_b != 0}, 0, form.groups, form.b_tiles());
  // Here, unlike on a card, one warp of a warpgroup can get ahead of another's issue.
  if (form.a_in_registers == 0 && !cluster.clocks.has_completed(warp, moment))
    read({mma.a_descriptor, form.transposes_a != 0}, warp.index % 4 * 2, 2, 2);
  return next;
}

template <Pipeline Which>
const Step* run_commit(const Step* step, Warp& warp) {
  cluster_of(warp).clocks.commit(warp, Which);
  return run_plain(step, warp);
}

void wait_for_all(const Warp& warp, Pipeline pipeline) {
  cluster_of(warp).clocks.commit(warp, pipeline);
  cluster_of(warp).clocks.wait(warp, pipeline, 0);
}

template <Pipeline Which>
const Step* run_wait(const Step* step, Warp& warp) {
  const Step* next = run_plain(step, warp);
  if (next != step + 1) return next;
  step->immediate < 0 ? wait_for_all(warp, Which)
                      : cluster_of(warp).clocks.wait(warp, Which, step->immediate);
  return next;
}

/// Using a tcgen05.ld's registers waits for it too.
const Step* run_tensor_wait(const Step* step, Warp& warp) {
  const bool for_stores =
      warp.block.code.instruction(step).op == Op::TensorWait && step->immediate != 0;
  wait_for_all(warp, for_stores ? Pipeline::TensorStore : Pipeline::TensorLoad);
  return run_plain(step, warp);
}

}  // namespace

Handler async_handler_for(const ir::Instruction& instruction) {
  using enum ir::Op;
  switch (instruction.op) {
    case BulkCopy: return &run_each_lane<check_bulk_copy>;
    case TensorCopy: return &run_each_lane<check_tensor_copy>;
    case TensorMma: return &run_each_lane<check_tensor_mma>;
    case TensorMemoryCopy: return &run_each_lane<check_tensor_memory_copy>;
    case TensorCommit: return &run_each_lane<check_tensor_commit>;
    case TensorLoad:
    case TensorStore: return &run_tensor_access;
    case WarpgroupMma: return &run_warpgroup_mma;
    case CopyCommit: return &run_commit<Pipeline::Copy>;
    case BulkCommit: return &run_commit<Pipeline::Bulk>;
    case WarpgroupCommit: return &run_commit<Pipeline::Warpgroup>;
    case CopyWait: return &run_wait<Pipeline::Copy>;
    case BulkWait: return &run_wait<Pipeline::Bulk>;
    case WarpgroupWait: return &run_wait<Pipeline::Warpgroup>;
    case TensorWait:
    case AwaitRegisters: return &run_tensor_wait;
    default: return nullptr;
  }
}

}  // namespace softwarp::engine::interpreter
