#include <utility>

#include "ir/semantics/atomic.h"
#include "ptx/instructions/access.h"
#include "ptx/instructions/operations.h"
#include "ptx/instructions/rules.h"
#include "ptx/lower/instruction.h"

// PTX ISA, "bar", "bar.warp.sync", "membar" and "mbarrier".

namespace softwarp::ptx {
namespace {

using ir::semantics::kMbarrierCountBits;
using ir::semantics::kMbarrierCountMask;
using ir::semantics::kMbarrierPhaseBit;

/// The barrier's number at `index`, and the thread count after it, or 0 if the instruction has
/// none.
std::vector<ir::Value> read_barrier(Instruction& in, size_t index, size_t operands_after) {
  const bool counted = in.operand_count() > index + 1 + operands_after;
  const ir::Value number = in.read(index, kU32).value;
  const ir::Value count = (counted ? in.read(index + 1, kU32) : in.builder.word(0)).value;
  if (!number.is_register && number.bits > 15) {
    in.reject(in.position(), "barriers are numbered from 0 to 15");
  }
  if (!count.is_register && count.bits % ir::kWarpSize != 0) {
    in.reject(in.position(), "a barrier's count of threads must be a multiple of 32");
  }
  return {number, count};
}

void reduce_at_barrier(Instruction& in, int64_t aligned) {
  const std::string_view mode = in.take_one("popc and or");
  const Type type = in.take_type(mode == "popc" ? "u32" : "pred");
  std::vector<ir::Value> operands = read_barrier(in, 1, 1);
  const Term vote = in.read(in.operand_count() > 3 ? 3 : 2, kPred);
  operands.push_back((mode == "and" ? ~vote : vote).value);
  const Term count = in.builder.emit(
      {.op = Op::BarrierSync, .operands = std::move(operands), .immediate = aligned},
      ir::Type::B32);
  if (mode == "popc") return in.write(0, type, count);
  in.write(0, type, mode == "and" ? equal(count, 0) : not_equal(count, 0));
}

void barrier(Instruction& in) {
  if (in.mnemonic() == "bar" && in.take("warp")) {
    in.take_one("sync");
    const ir::Value anything = ir::Value::constant(ir::Type::Pred, 1);
    in.builder.emit({.op = Op::Ballot, .operands = {anything, in.read(0, kU32).value}},
                    ir::Type::B32);
    return;
  }
  if (in.take("cluster")) return cluster_barrier(in);
  in.take("cta");
  const int64_t aligned = in.take("aligned") || in.mnemonic() == "bar" ? 1 : 0;
  const std::string_view mode = in.take_one("sync arrive red");
  if (mode == "red") return reduce_at_barrier(in, aligned);
  if (mode == "arrive") in.operand(1);
  in.builder.emit({.op = mode == "sync" ? Op::BarrierSync : Op::BarrierArrive,
                   .operands = read_barrier(in, 0, 0),
                   .immediate = aligned});
}

void fence(Instruction& in) {
  ir::MemoryOrder order = ir::MemoryOrder::AcquireRelease;
  // There is one view of memory, so a proxy needs no more than any other fence.
  if (in.take("proxy")) {
    const std::string_view proxy = in.take_one("alias async async::generic tensormap::generic");
    in.take("global shared::cta shared::cluster");
    if (proxy.starts_with("async")) order = ir::MemoryOrder::AsyncProxy;
    if (!proxy.ends_with("generic"))
      return in.builder.emit({.op = Op::Fence, .ordered = proxy == "alias", .order = order});
    if (in.operand_count() != 0) {
      in.read_address(0, ir::Space::Generic);
      in.read_constant(1);
    }
  }
  in.take("mbarrier_init sync_restrict::shared::cta sync_restrict::shared::cluster");
  const bool sequential = in.mnemonic() == "membar" || in.take("sc");
  in.take(kMemoryOrders);
  const std::string_view name = in.take_one("cta cluster gl gpu sys");
  const ir::MemoryScope scope = name == "cta"       ? ir::MemoryScope::Block
                                : name == "cluster" ? ir::MemoryScope::Cluster
                                                    : ir::MemoryScope::Device;
  // One host thread runs a whole cluster.
  in.builder.emit({.op = Op::Fence,
                   .ordered = sequential && scope == ir::MemoryScope::Device,
                   .order = order,
                   .scope = scope});
}

/// Takes the modifiers that are left, and reads the address of an mbarrier.
Address read_mbarrier(Instruction& in, size_t index) {
  in.take(kMemoryOrders);
  in.take("cta cluster");
  const SpaceOrCluster space(in);
  in.take_type("b64");
  return space.read(in, index);
}

void test_phase(Instruction& in, bool may_suspend) {
  const bool by_parity = in.take("parity");
  const Address address = read_mbarrier(in, 1);
  ir::Instruction load = access_at(Op::Load, address, 8, {ir::MemoryOrder::Mbarrier});
  load.ordered = true;
  const Term awaited = by_parity ? resize(in.read(2, kU32) & 1, ir::Type::B64)
                                 : in.read(2, kU64) >> kMbarrierPhaseBit;
  if (may_suspend && in.operand_count() > 3) in.read(3, kU32);
  in.builder.emit({.op = Op::MbarrierWait,
                   .operands = {resize(address.sum(), ir::Type::B32).value,
                                resize(awaited, ir::Type::B32).value}});
  const Term state = in.builder.emit(std::move(load), ir::Type::B64);
  in.write(0, kPred, not_equal(state >> kMbarrierPhaseBit, awaited));
}

void mbarrier(Instruction& in) {
  const std::string_view action = in.take_one(
      "init inval arrive arrive_drop test_wait try_wait pending_count expect_tx complete_tx");
  if (action.ends_with("wait")) return test_phase(in, action == "try_wait");
  if (action == "pending_count") {
    const Term state = in.read(1, in.take_type("b64"));
    return in.write(0, kU32, resize(state & kMbarrierCountMask, ir::Type::B32));
  }
  if (action.starts_with("arrive")) {
    in.take("noComplete");
    const bool expects = in.take("expect_tx");
    const bool is_remote = in.has("shared::cluster");
    const Address address = read_mbarrier(in, 1);
    if (in.operand(0).is_sink()) {
      if (action == "arrive") in.require({80, 71}, "mbarrier.arrive with a sink");
    } else if (is_remote) {
      in.reject(in.position(), "an arrival in .shared::cluster has no result; write _");
    }
    const Term none = in.builder.word(0);
    const Term count = in.operand_count() > 2 && !expects ? in.read(2, kU32) : in.builder.word(1);
    return in.write(0, kU64,
                    update_mbarrier(address, count, action == "arrive_drop" ? count : none,
                                    expects ? in.read(2, kU32) : none));
  }
  if (action.ends_with("tx")) {
    const Term bytes = in.read(1, kU32);
    return complete_bytes(read_mbarrier(in, 0), action == "expect_tx" ? -bytes : bytes);
  }
  const Address address = read_mbarrier(in, 0);
  const Term count =
      resize(action == "init" ? in.read(1, kU32) : in.builder.word(0), ir::Type::B64);
  in.builder.store(address.space, address.base, address.offset,
                   count << kMbarrierCountBits | count);
}

}  // namespace

// cp.async.mbarrier.arrive. The copies are completed at once. Without .noinc, the instruction first
// increments the pending count and its arrival decrements it, so the mbarrier does not change.
void arrive_after_copies(Instruction& in) {
  in.take_one("arrive");
  const bool counts = in.take("noinc");
  const Address address = read_mbarrier(in, 0);
  in.builder.emit({.op = Op::CopyWait, .immediate = -1});
  if (counts) update_mbarrier(address, in.builder.word(1), in.builder.word(0), in.builder.word(0));
}

Rules barrier_rules() {
  return {{"bar barrier", barrier}, {"membar fence", fence}, {"mbarrier", mbarrier}};
}

}  // namespace softwarp::ptx
