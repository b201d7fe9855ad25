#include "ptx/instructions/access.h"

#include <utility>

#include "ptx/instructions/operations.h"

namespace softwarp::ptx {

Semantics Semantics::take(Instruction& in, ir::MemoryOrder unnamed) {
  using enum ir::MemoryOrder;
  Semantics semantics{unnamed};
  if (in.take("relaxed")) semantics.order = Relaxed;
  if (in.take("acquire")) semantics.order = Acquire;
  if (in.take("release")) semantics.order = Release;
  if (in.take("acq_rel")) semantics.order = AcquireRelease;
  const std::string_view scope = in.take_any("cta cluster gpu sys");
  if (scope == "cta") semantics.scope = ir::MemoryScope::Block;
  if (scope == "cluster") semantics.scope = ir::MemoryScope::Cluster;
  if (scope == "sys") semantics.scope = ir::MemoryScope::System;
  return semantics;
}

size_t take_cache_hints(Instruction& in) {
  in.take_all(
      "L1::evict_normal L1::evict_unchanged L1::evict_first L1::evict_last L1::no_allocate "
      "L2::evict_normal L2::evict_unchanged L2::evict_first L2::evict_last "
      "L2::64B L2::128B L2::256B");
  if (!in.take("L2::cache_hint")) return 0;
  // The policy is the last operand.
  in.operand(0);
  in.read(in.operand_count() - 1, kU64);
  return 1;
}

ir::Instruction access_at(ir::Op op, const Address& address, uint32_t element_bytes,
                          Semantics semantics) {
  return {.op = op,
          .operands = {address.base.value},
          .immediate = address.offset,
          .space = address.space,
          .element_bytes = static_cast<uint8_t>(element_bytes),
          .order = semantics.order,
          .scope = semantics.scope};
}

Term read_cluster_address(Instruction& in, size_t index, std::string_view space) {
  if (space == "shared::cluster") return in.read_cluster_address(index);
  const Address address =
      in.read_address(index, space.empty() ? ir::Space::Generic : ir::Space::Shared);
  return resize(in.function.address_value(address), ir::Type::B32);
}

Address to_generic(Term cluster_address) {
  return {ir::Space::Generic, resize(cluster_address, ir::Type::B64) + ir::kSharedWindow};
}

Address SpaceOrCluster::read(Instruction& in, size_t index) const {
  return in_cluster ? to_generic(in.read_cluster_address(index)) : in.read_address(index, space);
}

Term update_mbarrier(const Address& address, Term arrivals, Term dropped, Term bytes) {
  ir::Instruction access =
      access_at(Op::Atomic, address, sizeof(uint64_t), {ir::MemoryOrder::Mbarrier});
  access.combine = Op::MbarrierArrive;
  access.operands.push_back(resize(arrivals, ir::Type::B64).value);
  access.operands.push_back(apply(Op::JoinWords, dropped, bytes).value);
  return arrivals.builder->emit(std::move(access), ir::Type::B64);
}

void complete_bytes(const Address& mbarrier, Term bytes) {
  const Term none = bytes.builder->word(0);
  update_mbarrier(mbarrier, none, none, -bytes);
}

}  // namespace softwarp::ptx
