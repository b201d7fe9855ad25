#include "collectives/operation.h"

#include <fmt/core.h>

namespace softwarp::collectives {
namespace {

constexpr std::array kKinds{"ncclAllReduce", "ncclReduce",   "ncclReduceScatter", "ncclBroadcast",
                            "ncclAllGather", "ncclAlltoAll", "ncclGather",        "ncclScatter",
                            "ncclSend",      "ncclRecv"};
constexpr std::array kTypes{"int8",    "uint8",    "int32",      "uint32",
                            "int64",   "uint64",   "float16",    "float32",
                            "float64", "bfloat16", "float8e4m3", "float8e5m2"};
constexpr std::array kOperators{"sum", "product", "max", "min", "average", "pre-multiplied sum"};

}  // namespace

const char* name_of(Kind kind) { return kKinds.at(static_cast<size_t>(kind)); }

bool Signature::matches(const Signature& other) const {
  if (type != other.type || count != other.count) return false;
  if (point_to_point()) return other.point_to_point() && kind != other.kind;
  return kind == other.kind && op == other.op && peer == other.peer;
}

std::string Signature::text() const {
  std::string head =
      fmt::format("{} of {} {}", name_of(kind), count, kTypes.at(static_cast<size_t>(type)));
  const char* reduction = kOperators.at(static_cast<size_t>(op));
  switch (kind) {
    case Kind::AllReduce:
    case Kind::ReduceScatter: return fmt::format("{} ({})", head, reduction);
    case Kind::Reduce: return fmt::format("{} ({}, root {})", head, reduction, peer);
    case Kind::Broadcast:
    case Kind::Gather:
    case Kind::Scatter: return fmt::format("{} (root {})", head, peer);
    case Kind::Send: return fmt::format("{} to rank {}", head, peer);
    case Kind::Receive: return fmt::format("{} from rank {}", head, peer);
    default: return head;
  }
}

Shares shares_of(const Signature& signature, int rank, int size) {
  const size_t all = size;
  const size_t at_root = signature.peer == rank ? 1 : 0;
  switch (signature.kind) {
    case Kind::AllReduce: return {1, 1};
    case Kind::Reduce: return {1, at_root};
    case Kind::ReduceScatter: return {all, 1};
    case Kind::Broadcast: return {at_root, 1};
    case Kind::AllGather: return {1, all};
    case Kind::AllToAll: return {all, all};
    case Kind::Gather: return {1, at_root * all};
    case Kind::Scatter: return {at_root * all, 1};
    case Kind::Send: return {1, 0};
    case Kind::Receive: return {0, 1};
  }
  return {0, 0};
}

bool overlap(std::span<const std::byte> a, std::span<const std::byte> b) {
  return !a.empty() && !b.empty() && a.data() < b.data() + b.size() &&
         b.data() < a.data() + a.size();
}

}  // namespace softwarp::collectives
