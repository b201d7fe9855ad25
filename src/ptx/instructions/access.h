#pragma once

#include <string_view>

#include "ptx/lower/instruction.h"

/// What the instructions that access memory have in common.
namespace softwarp::ptx {

inline constexpr std::string_view kMemoryOrders = "relaxed acquire release acq_rel";
inline constexpr std::string_view kCompletesBytes = "mbarrier::complete_tx::bytes";

/// An instruction's .sem and .scope.
struct Semantics {
  /// `unnamed` is the order of an instruction that names none.
  static Semantics take(Instruction& in, ir::MemoryOrder unnamed);
  ir::MemoryOrder order = ir::MemoryOrder::Weak;
  ir::MemoryScope scope = ir::MemoryScope::Device;
};

/// Takes the modifiers that only steer caches. Returns how many operands they add at the end.
size_t take_cache_hints(Instruction& in);

/// A load, store or atomic, with the address as its first operand.
ir::Instruction access_at(ir::Op op, const Address& address, uint32_t element_bytes,
                          Semantics semantics = {});

/// The shared::cluster address of an operand in the named space, or a generic one if that is "".
ir::Term read_cluster_address(Instruction& in, size_t index, std::string_view space);
/// The generic address of a shared::cluster one, by which the IR reaches other blocks' shared
/// memory.
Address to_generic(ir::Term cluster_address);

/// The state space of an instruction that also takes .shared::cluster.
struct SpaceOrCluster {
  explicit SpaceOrCluster(Instruction& in)
      : in_cluster(in.take("shared::cluster")), space(in.take_space()) {}
  [[nodiscard]] Address read(Instruction& in, size_t index) const;

  bool in_cluster;
  ir::Space space;
};

/// Makes `arrivals` arrivals on an mbarrier, lowers its expected count by `dropped`, and adds
/// `bytes` to its tx-count. Returns the previous state.
ir::Term update_mbarrier(const Address& address, ir::Term arrivals, ir::Term dropped,
                         ir::Term bytes);
void complete_bytes(const Address& mbarrier, ir::Term bytes);

/// The operation and type of an atomic or a reduction.
struct Update {
  static Update take(Instruction& in);

  ir::Op op;
  Type type;
};

// Instructions that share a mnemonic with a rule in another file, which calls these.
void arrive_after_copies(Instruction& in);      ///< cp.async.mbarrier
void bulk_copy(Instruction& in, bool reduces);  ///< cp.async.bulk
/// tcgen05.ld, tcgen05.st and tcgen05.wait
void access_tensor_memory(Instruction& in, std::string_view action);
void cluster_barrier(Instruction& in);  ///< barrier.cluster

}  // namespace softwarp::ptx
