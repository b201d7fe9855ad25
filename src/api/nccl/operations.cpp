// Collectives, sends and receives, and the operators that they reduce with.

#include <cstring>

#include "api/arguments/handles.h"
#include "api/math/host_math.h"
#include "api/nccl/objects.h"
#include "device/streams/event.h"
#include "support/device_address.h"

namespace softwarp::api::nccl {
namespace {

using collectives::Communicator;
using collectives::Kind;
using collectives::Operation;
using collectives::Operator;
using collectives::Type;

constexpr size_t kMaxElements = size_t{1} << 48;
constexpr size_t kMaxCallsInGroup = 65536;

struct Arguments {
  Kind kind;
  const void* in;
  void* out;
  size_t count;
  ncclDataType_t type;
  ncclRedOp_t op = ncclSum;
  int peer = 0;
};

Type to_type(ncclDataType_t type) {
  const int code = type;
  if (code < 0 || code >= ncclNumTypes)
    throw Error(Status::InvalidValue, "invalid data type {}", code);
  return static_cast<Type>(code);
}

void set_operator(Operation& operation, Comm& comm, int op) {
  const unsigned sm = comm.communicator->context().device().profile().sm();
  if (operation.type >= Type::E4M3 && sm < 90 && comm.communicator->size() > 1) {
    throw Error(Status::InvalidValue, "fp8 reductions need sm_90, and this card is sm_{}", sm);
  }
  if (op >= 0 && op < ncclNumOps) {
    operation.op = static_cast<Operator>(op);
    return;
  }
  const std::scoped_lock lock(comm.mutex);
  const auto found = comm.operators.find(op);
  if (found == comm.operators.end()) {
    throw Error(Status::InvalidValue, "invalid reduction operator {} for this communicator", op);
  }
  if (found->second.type != operation.type) {
    throw Error(Status::InvalidValue, "the pre-multiplied sum was made for another type");
  }
  operation.op = Operator::PremultipliedSum;
  operation.factor = found->second.factor;
}

void set_buffers(Operation& operation, const Communicator& communicator, const Arguments& call) {
  const auto shares = shares_of(operation, communicator.rank(), communicator.size());
  const size_t share = operation.bytes();
  const int64_t alignment = operation.reduces() ? size_of(operation.type) : 1;
  const Bounds bounds(communicator.context());
  bounds.check("sendbuff", call.in, alignment, shares.in * share / alignment, Use::Read);
  bounds.check("recvbuff", call.out, alignment, shares.out * share / alignment, Use::Write);
  operation.in = {static_cast<const std::byte*>(host_address(call.in)), shares.in * share};
  operation.out = {static_cast<std::byte*>(host_address(call.out)), shares.out * share};
  if (!collectives::overlap(operation.in, operation.out)) return;

  // In place, the smaller buffer is this rank's share of the larger.
  const size_t offset = shares.in == shares.out ? 0 : communicator.rank() * share;
  const bool gathers = shares.in < shares.out;
  if (operation.in.data() + (gathers ? 0 : offset) !=
      operation.out.data() + (gathers ? offset : 0)) {
    throw Error(Status::InvalidValue,
                "sendbuff and recvbuff overlap, which would corrupt the result; in place, {} must "
                "lie {} bytes into {}",
                gathers ? "sendbuff" : "recvbuff", offset, gathers ? "recvbuff" : "sendbuff");
  }
}

/// Records the config's event. Its other fields only tune NCCL's kernels.
void apply(const ncclCollConfig_t& config, device::Stream& stream) {
  check_initialized(config, "NCCL_COLLCONFIG_INITIALIZER");
  if (config.size < sizeof config || config.launchCompletionEvent == nullptr) return;
  lookup<device::Event>(config.launchCompletionEvent)->record(stream);
}

ncclResult_t enqueue(const Arguments& call, ncclComm_t handle, cudaStream_t on,
                     const ncclCollConfig_t* config = nullptr) {
  return in_group([&](Group& group) {
    const auto comm = to_ready_comm(handle);
    const Communicator& communicator = *comm->communicator;
    if (group.calls.size() == kMaxCallsInGroup) {
      throw Error(collectives::kInvalidUsage, "a group holds at most {} calls", kMaxCallsInGroup);
    }
    if (call.count > kMaxElements) {
      throw Error(Status::InvalidValue, "count is {}; the limit is 2^48", call.count);
    }
    if (call.peer < 0 || call.peer >= communicator.size()) {
      throw Error(Status::InvalidValue, "invalid rank {} in a communicator of {} ranks", call.peer,
                  communicator.size());
    }
    Operation operation;
    operation.kind = call.kind;
    operation.type = to_type(call.type);
    operation.peer = call.peer;
    operation.count = call.count;
    if (operation.reduces()) set_operator(operation, *comm, call.op);
    set_buffers(operation, communicator, call);

    communicator.context().check();
    auto stream = to_stream(communicator.context(), on);
    const int ordinal = communicator.context().device().ordinal();
    if (stream->context().device().ordinal() != ordinal) {
      throw Error(Status::InvalidValue,
                  "the stream belongs to device {}, but the communicator to device {}",
                  stream->context().device().ordinal(), ordinal);
    }
    if (config != nullptr) apply(*config, *stream);
    group.calls.push_back({comm->communicator, std::move(stream), operation});
  });
}

}  // namespace

ncclResult_t ncclAllReduce(const void* in, void* out, size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
  return enqueue({Kind::AllReduce, in, out, count, type, op}, comm, stream);
}

ncclResult_t ncclAllReduceConfig(const void* in, void* out, size_t count, ncclDataType_t type,
                                 ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream,
                                 const ncclCollConfig_t* config) {
  return enqueue({Kind::AllReduce, in, out, count, type, op}, comm, stream, config);
}

ncclResult_t ncclReduce(const void* in, void* out, size_t count, ncclDataType_t type,
                        ncclRedOp_t op, int root, ncclComm_t comm, cudaStream_t stream) {
  return enqueue({Kind::Reduce, in, out, count, type, op, root}, comm, stream);
}

ncclResult_t ncclReduceConfig(const void* in, void* out, size_t count, ncclDataType_t type,
                              ncclRedOp_t op, int root, ncclComm_t comm, cudaStream_t stream,
                              const ncclCollConfig_t* config) {
  return enqueue({Kind::Reduce, in, out, count, type, op, root}, comm, stream, config);
}

ncclResult_t ncclReduceScatter(const void* in, void* out, size_t count, ncclDataType_t type,
                               ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
  return enqueue({Kind::ReduceScatter, in, out, count, type, op}, comm, stream);
}

ncclResult_t ncclReduceScatterConfig(const void* in, void* out, size_t count, ncclDataType_t type,
                                     ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream,
                                     const ncclCollConfig_t* config) {
  return enqueue({Kind::ReduceScatter, in, out, count, type, op}, comm, stream, config);
}

ncclResult_t ncclBroadcast(const void* in, void* out, size_t count, ncclDataType_t type, int root,
                           ncclComm_t comm, cudaStream_t stream) {
  return enqueue({Kind::Broadcast, in, out, count, type, ncclSum, root}, comm, stream);
}

ncclResult_t ncclBroadcastConfig(const void* in, void* out, size_t count, ncclDataType_t type,
                                 int root, ncclComm_t comm, cudaStream_t stream,
                                 const ncclCollConfig_t* config) {
  return enqueue({Kind::Broadcast, in, out, count, type, ncclSum, root}, comm, stream, config);
}

ncclResult_t ncclAllGather(const void* in, void* out, size_t count, ncclDataType_t type,
                           ncclComm_t comm, cudaStream_t stream) {
  return enqueue({Kind::AllGather, in, out, count, type}, comm, stream);
}

ncclResult_t ncclAllGatherConfig(const void* in, void* out, size_t count, ncclDataType_t type,
                                 ncclComm_t comm, cudaStream_t stream,
                                 const ncclCollConfig_t* config) {
  return enqueue({Kind::AllGather, in, out, count, type}, comm, stream, config);
}

ncclResult_t ncclAlltoAll(const void* in, void* out, size_t count, ncclDataType_t type,
                          ncclComm_t comm, cudaStream_t stream) {
  return enqueue({Kind::AllToAll, in, out, count, type}, comm, stream);
}

ncclResult_t ncclAlltoAllConfig(const void* in, void* out, size_t count, ncclDataType_t type,
                                ncclComm_t comm, cudaStream_t stream,
                                const ncclCollConfig_t* config) {
  return enqueue({Kind::AllToAll, in, out, count, type}, comm, stream, config);
}

ncclResult_t ncclGather(const void* in, void* out, size_t count, ncclDataType_t type, int root,
                        ncclComm_t comm, cudaStream_t stream) {
  return enqueue({Kind::Gather, in, out, count, type, ncclSum, root}, comm, stream);
}

ncclResult_t ncclGatherConfig(const void* in, void* out, size_t count, ncclDataType_t type,
                              int root, ncclComm_t comm, cudaStream_t stream,
                              const ncclCollConfig_t* config) {
  return enqueue({Kind::Gather, in, out, count, type, ncclSum, root}, comm, stream, config);
}

ncclResult_t ncclScatter(const void* in, void* out, size_t count, ncclDataType_t type, int root,
                         ncclComm_t comm, cudaStream_t stream) {
  return enqueue({Kind::Scatter, in, out, count, type, ncclSum, root}, comm, stream);
}

ncclResult_t ncclScatterConfig(const void* in, void* out, size_t count, ncclDataType_t type,
                               int root, ncclComm_t comm, cudaStream_t stream,
                               const ncclCollConfig_t* config) {
  return enqueue({Kind::Scatter, in, out, count, type, ncclSum, root}, comm, stream, config);
}

ncclResult_t ncclBcast(void* buffer, size_t count, ncclDataType_t type, int root, ncclComm_t comm,
                       cudaStream_t stream) {
  return enqueue({Kind::Broadcast, buffer, buffer, count, type, ncclSum, root}, comm, stream);
}

ncclResult_t ncclSend(const void* in, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  return enqueue({Kind::Send, in, nullptr, count, type, ncclSum, peer}, comm, stream);
}

ncclResult_t ncclRecv(void* out, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  return enqueue({Kind::Receive, nullptr, out, count, type, ncclSum, peer}, comm, stream);
}

ncclResult_t ncclRedOpCreatePreMulSum(ncclRedOp_t* op, void* scalar, ncclDataType_t type,
                                      ncclScalarResidence_t residence, ncclComm_t handle) {
  const auto comm = to_comm(handle);
  require_non_null(op, "op");
  PreMulSum created{to_type(type), {}};
  const Bounds bounds(comm->communicator->context());
  if (residence == ncclScalarHostImmediate) {
    bounds.check_on_host("scalar", scalar);
    std::memcpy(&created.factor.value, scalar, size_of(created.type));
  } else {
    bounds.check("scalar", scalar, size_of(created.type), 1, Use::Read);
    created.factor.address = static_cast<const std::byte*>(host_address(scalar));
  }
  // Ids are unique across communicators and are not reused soon, so a stale one is detected.
  static std::atomic<uint32_t> next_id{0};
  const int number = ncclNumOps + static_cast<int>(next_id++ % (1U << 30));
  const std::scoped_lock lock(comm->mutex);
  comm->operators[number] = created;
  *op = static_cast<ncclRedOp_t>(number);
  return ncclSuccess;
}

ncclResult_t ncclRedOpDestroy(ncclRedOp_t op, ncclComm_t handle) {
  const auto comm = to_comm(handle);
  const std::scoped_lock lock(comm->mutex);
  if (comm->operators.erase(op) != 0) return ncclSuccess;
  throw Error(Status::InvalidValue, "operator {} was not created for this communicator", int{op});
}

}  // namespace softwarp::api::nccl
