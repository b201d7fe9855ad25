// What the PyTorch bridge and the hook for CuPy tell --check.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "api/arguments/handles.h"
#include "device/base/checked_run.h"
#include "device/base/listener.h"
#include "device/queues/happens_before.h"
#include "device/streams/finished_work.h"

extern "C" {
/// 1 under --check, or else 0.
int softwarp_checked_run();
/// `event` is a device::BlockEvent.
void softwarp_report_block(int event, uint64_t address, uint64_t bytes);
/// The calling thread holds none of PyTorch's allocator's locks.
void softwarp_operator_returned();
/// While `internal` is 1, the thread's waits and host functions are the bridge's, not the
/// program's.
void softwarp_wait_internally(int internal);
/// An operator has run on the idle `stream`, or in a graph's host node. For each of its `count`
/// operands, `words` has a device::Operand::Use, an address, an element's size, the number of axes,
/// and each axis's length and step.
void softwarp_check_operator(const char* name, CUstream stream, size_t count,
                             const char* const* names, const int64_t* words);
}

using softwarp::device::Listener;
using softwarp::device::notify;

int softwarp_checked_run() { return softwarp::device::checked_run() ? 1 : 0; }

void softwarp_report_block(int event, uint64_t address, uint64_t bytes) {
  notify(&Listener::pooled, static_cast<softwarp::device::BlockEvent>(event), address, bytes);
}

void softwarp_operator_returned() { notify(&Listener::operator_returned); }

void softwarp_wait_internally(int internal) {
  thread_local std::optional<softwarp::device::InternalWait> scope;
  scope.reset();
  if (internal != 0) scope.emplace();
}

void softwarp_check_operator(const char* name, CUstream stream, size_t count,
                             const char* const* names, const int64_t* words) {
  using namespace softwarp;
  std::vector<device::Operand> operands(count);
  for (device::Operand& operand : operands) {
    operand.name = *names++;
    operand.use = static_cast<device::Operand::Use>(*words++);
    operand.address = *words++;
    operand.element_bytes = *words++;
    operand.axes.resize(*words++);
    for (device::Operand::Axis& axis : operand.axes) axis = {.length = *words++, .step = *words++};
  }
  if (engine::current_operation) {
    engine::current_operation->name = name;
    return notify(&Listener::uses, operands);
  }
  try {
    api::to_stream(api::runtime_context(), stream)
        ->account_for(
            device::LibraryCall{.name = name, .body = nullptr, .operands = std::move(operands)});
  } catch (const Error&) {
    return;  // The context has faulted, which the program's next call finds.
  }
}
