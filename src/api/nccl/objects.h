#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "api/arguments/handles.h"
#include "api/nccl/declarations.h"
#include "collectives/launch.h"

namespace softwarp::api::nccl {

/// An operator from ncclRedOpCreatePreMulSum.
struct PreMulSum {
  collectives::Type type;
  collectives::Factor factor;
};

/// The state behind an ncclComm_t.
struct Comm {
  collectives::Communicator::Handle communicator;
  bool blocking = true;
  std::atomic<bool> finalized{false};
  std::atomic<bool> revoked{false};

  std::mutex mutex;
  std::map<int, PreMulSum> operators;  ///< By ncclRedOp_t.
  std::set<const void*> registrations;
};

/// Throws Error(InvalidValue) for an unknown handle.
std::shared_ptr<Comm> to_comm(ncclComm_t handle);
/// Also waits until it has connected, and throws unless it can take more work.
std::shared_ptr<Comm> to_ready_comm(ncclComm_t handle);

/// Throws unless the structure was set with `initializer`, NCCL's macro for it.
template <class Config>
void check_initialized(const Config& config, const char* initializer) {
  if (config.magic == NCCL_API_MAGIC) return;
  throw Error(Status::InvalidValue, "the config was not initialised with {}", initializer);
}

/// The calls since ncclGroupStart, which ncclGroupEnd completes.
struct Group {
  struct NewComm {
    ncclComm_t* result;
    ncclComm_t handle;
  };

  std::vector<collectives::Call> calls;
  std::vector<NewComm> new_comms;
  std::optional<Error> failure;  ///< One failed call cancels the group.
  int depth = 0;
};

/// Calls `add` with the thread's open group or, if none is open, with a group for this call alone.
ncclResult_t in_group(const std::function<void(Group&)>& add);

}  // namespace softwarp::api::nccl
