#include <utility>

#include "ptx/instructions/access.h"
#include "ptx/instructions/operations.h"
#include "ptx/instructions/rules.h"

// PTX ISA, "barrier.cluster", "mapa", "getctarank",
// "clusterlaunchcontrol", and two instructions that only tune scheduling.

namespace softwarp::ptx {
namespace {

constexpr uint64_t kRankBits = uint64_t{0xff} << ir::kRankShift;
constexpr uint32_t kResponseBytes = 16;

void map_address(Instruction& in) {
  in.take("shared::cluster");
  const Type type = in.take_type("u32 u64");
  const Term address = in.read(1, type);
  if (in.mnemonic() == "getctarank") {
    return in.write(0, kU32, resize(address, ir::Type::B32) >> ir::kRankShift);
  }
  const Term rank = minimum(in.read(2, kU32), 0xff, false) << ir::kRankShift;
  in.write(0, type, (address & ~kRankBits) | resize(rank, address.type()));
}

// The manual lets a request fail. Here all do, so every cluster of the grid is launched.
void try_cancel(Instruction& in) {
  in.take_one("async");
  in.take_one(kCompletesBytes);
  const bool to_all = in.take("multicast::cluster::all");
  const std::string_view space = in.take_any("shared shared::cta");
  in.take_type("b128");
  const Term response = read_cluster_address(in, 0, space);
  const Term mbarrier = read_cluster_address(in, 1, space);
  const uint64_t receivers = to_all ? in.function.kernel.cluster.volume() : 1;
  for (uint64_t rank = 0; rank < receivers; ++rank) {
    const auto there = [&](Term address) {
      return to_generic(to_all ? (address & ~kRankBits) | rank << ir::kRankShift : address);
    };
    ir::Instruction store = access_at(Op::Store, there(response), sizeof(uint64_t));
    store.operands.resize(3, ir::Value::constant(ir::Type::B64, 0));
    in.builder.emit(std::move(store));
    complete_bytes(there(mbarrier), in.builder.word(kResponseBytes));
  }
}

void control_launch(Instruction& in) {
  if (in.take("try_cancel")) return try_cancel(in);
  in.take_one("query_cancel");
  const bool tests = in.take("is_canceled");
  if (!tests)
    in.take_one("get_first_ctaid get_first_ctaid::x get_first_ctaid::y get_first_ctaid::z");
  const size_t length = in.take_vector();
  const Type type = in.take_type(tests ? "pred" : "b32");
  const Term response = in.read_vector(1, in.take_type("b128"), 1)[0];
  if (tests) return in.write(0, type, not_equal(response, 0));
  in.write_vector(0, type, Terms(length, resize(response, ir::Type::B32)));
}

/// setmaxnreg has no effect, since registers are not a limited resource here.
void set_registers(Instruction& in) {
  in.take_one("inc dec");
  converge(in);
  in.take_type("u32");
  if (const uint64_t count = in.read_constant(0); count < 24 || count > 256 || count % 8 != 0) {
    in.reject(in.position(), "setmaxnreg takes a multiple of 8 from 24 to 256");
  }
}

/// griddepcontrol has no effect, since a kernel starts only when those before it have ended.
void control_dependence(Instruction& in) { in.take_one("launch_dependents wait"); }

}  // namespace

void cluster_barrier(Instruction& in) {
  const Op op = in.take_one("arrive wait") == "arrive" ? Op::ClusterArrive : Op::ClusterWait;
  in.take(kMemoryOrders);
  in.take("aligned");
  wait_for_warp(in.builder);
  in.builder.emit({.op = op});
}

Rules cluster_rules() {
  return {{"mapa getctarank", map_address},
          {"clusterlaunchcontrol", control_launch},
          {"setmaxnreg", set_registers},
          {"griddepcontrol", control_dependence}};
}

}  // namespace softwarp::ptx
