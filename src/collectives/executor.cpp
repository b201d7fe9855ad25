#include "collectives/executor.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstring>

#include "collectives/failure.h"
#include "collectives/reduction.h"
#include "support/private_library.h"

namespace softwarp::collectives {
namespace {

/// Operations that need a staging buffer run in chunks, within this much memory.
constexpr size_t kScratchBytes = 8 << 20;

constexpr size_t piece_bytes(size_t pieces) { return kScratchBytes / pieces / 64 * 64; }

Mesh* new_mesh() {
  static const auto make = reinterpret_cast<decltype(&softwarp_new_mesh)>(
      dlsym(open_isolated_library("gloo/libmesh.so"), "softwarp_new_mesh"));
  Mesh* mesh = make();
  if (mesh == nullptr) throw std::bad_alloc();
  return mesh;
}

void check(const char* reason, Status status = kBrokenConnection) {
  if (reason != nullptr) throw Error(status, "Gloo failed: {}", reason);
}

void copy_unless_same(std::byte* to, const std::byte* from, size_t bytes) {
  if (to != from) std::memcpy(to, from, bytes);
}

}  // namespace

Executor::Executor(int rank, int size, const Endpoint& endpoint, double seconds)
    : rank_(rank), size_(size), mesh_(new_mesh()) {
  check(mesh_->open(rank, size, endpoint.host().c_str(), seconds), kSystemFailure);
}

void Executor::connect(int peer, std::string_view address) { check(mesh_->connect(peer, address)); }

void Executor::finish() { check(mesh_->finish()); }

void Executor::abandon() {
  mesh_->abort();
  mesh_->finish();
}

void Executor::transfer(const Transfer& transfer) { check(mesh_->run(transfer)); }

void Executor::run(const Operation& operation) {
  const size_t bytes = operation.bytes();
  if (bytes == 0) return;
  const std::byte* in = operation.in.data();
  std::byte* out = operation.out.data();
  switch (operation.kind) {
    case Kind::AllReduce: {
      const Reduction reduction(operation, size_);
      reduction.prepare(out, in, bytes);
      transfer(
          {Kind::AllReduce, nullptr, out, bytes, 0, size_of(operation.type), reduction.combine()});
      return reduction.finalize(out, bytes);
    }
    case Kind::Reduce: return reduce(operation);
    case Kind::ReduceScatter: return reduce_scatter(operation);
    case Kind::Broadcast:
      if (operation.peer == rank_) copy_unless_same(out, in, bytes);
      break;
    case Kind::AllGather: copy_unless_same(out + rank_ * bytes, in, bytes); break;
    case Kind::AllToAll:
      if (in == out) return all_to_all_in_place(operation);
      break;
    default: break;
  }
  transfer({operation.kind, in, out, bytes, operation.peer});
}

// Gloo's reduce writes its output buffer on every rank, but NCCL has one only on the root.
void Executor::reduce(const Operation& operation) {
  const Reduction reduction(operation, size_);
  const bool root = operation.peer == rank_;
  for (size_t done = 0, total = operation.bytes(); done < total;) {
    const size_t bytes = std::min(total - done, piece_bytes(1));
    std::byte* piece = root ? &operation.out[done] : scratch(1, bytes);
    reduction.prepare(piece, &operation.in[done], bytes);
    transfer({Kind::Reduce, nullptr, piece, bytes, operation.peer, size_of(operation.type),
              reduction.combine()});
    if (root) reduction.finalize(piece, bytes);
    done += bytes;
  }
}

// Each rank collects its share from all, and combines them in the order of the ranks.
void Executor::reduce_scatter(const Operation& operation) {
  const Reduction reduction(operation, size_);
  for (size_t done = 0, share = operation.bytes(); done < share;) {
    const size_t bytes = std::min(share - done, piece_bytes(2 * size_));
    std::byte* sent = scratch(2 * size_, bytes);
    std::byte* received = sent + size_ * bytes;
    for (size_t peer = 0; peer < size_; ++peer) {
      reduction.prepare(sent + peer * bytes, &operation.in[peer * share + done], bytes);
    }
    transfer({Kind::AllToAll, sent, received, bytes});
    for (size_t peer = 1; peer < size_; ++peer) {
      reduction.combine()(received, received, received + peer * bytes,
                          bytes / size_of(operation.type));
    }
    reduction.finalize(received, bytes);
    copy_unless_same(&operation.out[done], received, bytes);
    done += bytes;
  }
}

// Not chunked: other ranks may be out of place, and then make a single call.
void Executor::all_to_all_in_place(const Operation& operation) {
  const std::vector<std::byte> sent(operation.in.begin(), operation.in.end());
  transfer({Kind::AllToAll, sent.data(), operation.out.data(), operation.bytes()});
}

std::byte* Executor::scratch(size_t pieces, size_t bytes) {
  if (scratch_.size() < pieces * bytes) scratch_ = std::vector<std::byte>(pieces * bytes);
  return scratch_.data();
}

}  // namespace softwarp::collectives
