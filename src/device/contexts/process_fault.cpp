#include "device/contexts/process_fault.h"

#include <atomic>
#include <string_view>
#include "support/environment.h"

namespace softwarp::device {
namespace {

std::atomic<bool> confined_to_context{false};
std::atomic<CUresult> first_fault{CUDA_SUCCESS};

bool ends_process(Status status) {
  switch (status) {
    case Status::IllegalAddress:
    case Status::Assert:
    case Status::HardwareStackError:
    case Status::IllegalInstruction:
    case Status::MisalignedAddress:
    case Status::InvalidAddressSpace:
    case Status::InvalidPc:
    case Status::LaunchFailure:
    case Status::TensorMemoryLeak: return true;
    default: return false;
  }
}

}  // namespace

void read_fault_scope() { confined_to_context = env::kFaultScope.get() == "context"; }

void record_process_fault(Status status) {
  if (confined_to_context || !ends_process(status)) return;
  CUresult none = CUDA_SUCCESS;
  first_fault.compare_exchange_strong(none, static_cast<CUresult>(status));
}

CUresult process_fault() { return first_fault; }

}  // namespace softwarp::device
