#include "api/math/host_math.h"
#include "api/nccl/objects.h"
#include "device/contexts/process.h"

namespace softwarp::api::nccl {
namespace {

/// Exists only while it is open, so that a thread has nothing to destroy when it ends.
constinit thread_local Group* open_group = nullptr;

/// Waits for the group's blocking communicators to connect. If one fails, all are aborted.
ncclResult_t finish_new_comms(const std::vector<Group::NewComm>& new_comms,
                              std::optional<Error> failure) {
  ncclResult_t result = ncclSuccess;
  for (const auto& new_comm : new_comms) {
    if (failure) break;
    const auto comm = to_comm(new_comm.handle);
    if (comm->blocking) {
      comm->communicator->await_connection();
      failure = comm->communicator->failure();
    } else {
      result = ncclInProgress;
    }
  }
  if (!failure) return result;
  for (const auto& new_comm : new_comms) {
    nccl::ncclCommAbort(new_comm.handle);
    *new_comm.result = nullptr;
  }
  throw Error(*failure);
}

}  // namespace

ncclResult_t ncclGroupStart() {
  if (open_group == nullptr) open_group = new Group;
  ++open_group->depth;
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  if (open_group == nullptr)
    throw Error(collectives::kInvalidUsage, "there is no matching ncclGroupStart");
  if (--open_group->depth > 0) return ncclSuccess;
  const std::unique_ptr<Group> group(std::exchange(open_group, nullptr));
  const ncclResult_t result = finish_new_comms(group->new_comms, group->failure);
  collectives::launch(group->calls);
  return result;
}

ncclResult_t in_group(const std::function<void(Group&)>& add) {
  refuse_after_fork();
  ncclGroupStart();
  try {
    add(*open_group);
  } catch (const Error& error) {
    if (!open_group->failure) open_group->failure = error;
    ncclGroupEnd();
    throw;
  } catch (const std::exception& error) {
    open_group->failure = Error(Status::Unknown, "{}", error.what());
    ncclGroupEnd();
    throw;
  }
  return ncclGroupEnd();
}

}  // namespace softwarp::api::nccl
