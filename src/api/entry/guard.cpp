#include "api/entry/guard.h"

#include <cxxabi.h>
#include <driver_types.h>

#include <array>
#include <atomic>
#include <functional>
#include <new>
#include <string>
#include <string_view>

#include "api/entry/call.h"
#include "api/entry/error_log.h"
#include "api/entry/operands.h"
#include "api/entry/refusals.h"
#include "api/entry/status_codes.h"
#include "device/base/checked_run.h"
#include "device/base/listener.h"
#include "device/contexts/process.h"
#include "device/contexts/thread_state.h"
#include "device/contexts/unfetched_errors.h"
#include "support/environment.h"
#include "support/error.h"
#include "support/message.h"
#include "support/refusal.h"

namespace softwarp::api::entry {
namespace {

/// Whether `line` is new. It takes no lock, so it also works in the child of a fork. Once the table
/// is full, every further line counts as new.
bool is_first_time(std::string_view line) {
  static std::array<std::atomic<size_t>, 1024> seen;
  const size_t hash = std::hash<std::string_view>{}(line) | 1U;
  for (auto& slot : seen) {
    size_t found = 0;
    if (slot.compare_exchange_strong(found, hash)) return true;
    if (found == hash) return false;
  }
  return true;
}

int report(Family family, const char* function, Status status, std::string_view message,
           bool quiet = false) {
  try {
    if (family != Family::Nvml) device::notify(&device::Listener::failed, function, status);
    if (!message.empty()) {
      const std::string line = std::string(function).append(": ").append(message);
      if (family == Family::Cudnn) set_message(last_cudnn_message(), line);
      if (family == Family::Nccl) set_message(last_nccl_message(), line);
      if (!quiet && is_first_time(line)) print_message(line);
      if (!device::forked()) ErrorLog::get().add(line);
    }
  } catch (const std::bad_alloc&) {
    status = Status::OutOfMemory;
  }
  const int code = status_code(family, status);
  return family == Family::Runtime ? record_runtime_status(code) : code;
}

void note_refusal(Family family, const char* function, const Error& error, bool dropped) {
  // A monitor tries every NVML query that it knows, so NVML's refusals count only under --strict.
  if (family == Family::Nvml && !env::kStrict.is_on()) return;
  device::Refusal refusal{function, {}, error.message(), dropped};
  if (const auto* code = dynamic_cast<const RefusedCode*>(&error)) refusal.code = code->name();
  device::notify(&device::Listener::refused, refusal);

  // Only the runtime has a last error that a program can neglect to fetch. The other APIs report
  // through their return value alone.
  if (!dropped || family != Family::Runtime || device::forked()) return;
  if (device::Context* context = device::this_thread().current()) {
    device::add_unfetched_error(*context, error);
  }
}

int report(Family family, const char* function, const Error& error, bool is_query) {
  try {
    if (is_refusal(error)) {
      note_refusal(family, function, error, !is_query && drops_work(family, function, error));
    }
  } catch (const std::bad_alloc&) {
    return report(family, function, Status::OutOfMemory, {});
  }
  return report(family, function, error.status(), error.message(), error.is_quiet());
}

// UBSan takes the catch of a forced unwind, which has no object, for a null reference.
[[gnu::no_sanitize("null")]] int report_exception(Family family, const char* function,
                                                  bool is_query) {
  try {
    throw;
  } catch (const Error& error) {
    return report(family, function, error, is_query);
  } catch (const std::bad_alloc&) {
    return report(family, function, Status::OutOfMemory, "the host is out of memory");
  } catch (const std::exception& error) {
    return report(family, function, Status::Unknown, error.what());
  } catch (const abi::__forced_unwind&) {
    throw;  // glibc aborts if pthread_exit or pthread_cancel is stopped.
  } catch (...) {
    return report(family, function, Status::Unknown, "an exception of unknown type was thrown");
  }
}

}  // namespace

int fail(Family family, const char* function) { return report_exception(family, function, false); }

int fail_query(Family family, const char* function) {
  return report_exception(family, function, true);
}

int refuse(Family family, const char* function, const char* successor) {
  try {
    if (successor != nullptr) {
      throw Error(Status::NotSupported, "this version is not supported; call {}", successor);
    }
    throw Error(Status::NotSupported,
                "this function is not supported; the call did nothing and returned an error");
  } catch (...) {
    return fail(family, function);
  }
}

void note_call(const char* function) {
  if (device::checked_run()) operands_of_call().clear();
  device::notify(&device::Listener::called, function);
}

int record_runtime_status(int status) {
  if (status != cudaSuccess && status != cudaErrorNotReady) last_runtime_error() = status;
  return status;
}

}  // namespace softwarp::api::entry
