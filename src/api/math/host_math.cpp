#include "api/math/host_math.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "api/arguments/handles.h"
#include "api/entry/operands.h"
#include "device/base/checked_run.h"
#include "device/base/listener.h"
#include "device/contexts/context_state.h"
#include "device/queues/schedule.h"
#include "engine/shadow/operation.h"
#include "hostmath/base/external_pool.h"
#include "machine/profile.h"
#include "support/environment.h"

namespace softwarp::api {
namespace {

// Larger sizes and steps fit no memory. Below it, their products and sums fit a Wide.
constexpr int64_t kLargest = int64_t{1} << 56;
__extension__ using Wide = __int128;

std::string shape_of(std::span<const Axis> axes) {
  std::string text;
  for (const Axis& axis : axes) text += fmt::format("{}{}", text.empty() ? "" : " x ", axis.length);
  return text;
}

/// All of a GEMM's A, B and C are read. Other operands may be padded, or read only in a triangle.
void attach_operands(device::LibraryCall& call) {
  using Use = device::Operand::Use;
  if (!device::checked_run()) return;
  call.operands = std::exchange(entry::operands_of_call(), {});
  for (device::Operand& operand : call.operands) {
    if (call.gemm && operand.use == Use::Select && operand.name.size() == 1)
      operand.use = Use::Read;
  }
}

/// An external pool belongs to the calling thread, so the call runs here if the stream allows.
void start(device::Stream& stream, device::LibraryCall call) {
  attach_operands(call);
  const hostmath::ExternalPoolScope external_pool;
  if (hostmath::ExternalPoolScope::current() == nullptr) return stream.submit(std::move(call));
  stream.submit_or_do(std::move(call));
}

}  // namespace

void refuse_after_fork() {
  if (!device::forked()) return;
  throw Error(Status::NotInitialized,
              "this process was forked from one that had used CUDA; start it with exec or spawn");
}

void wait_before_destroying(const device::Context& context) {
  if (!context.active()) return;
  context.wait_for_work();
  context.output().flush();
}

bool allows_tf32(unsigned sm) {
  static const bool forbidden = env::kTf32Override.text() == "0";
  return sm >= 80 && !forbidden;
}

Bounds::Bounds(const device::Context& context, Status failure)
    : state_(context.state()), failure_(failure) {}

void Bounds::check(std::string_view name, const void* first, int64_t size,
                   std::span<const Axis> axes, Use use) const {
  if (std::ranges::any_of(axes, [](const Axis& axis) { return axis.length <= 0; })) return;
  const uint64_t address = device::to_address(first);
  const auto allocation = state_->memory.space().find(address);
  if (!allocation) throw Error(failure_, "{} ({:#x}) is not in device memory", name, address);
  const bool reads = use == Use::Read;
  if (!state_->memory.can_access(*allocation,
                                 reads ? device::Access::Read : device::Access::Write)) {
    throw Error(failure_, "{} ({:#x}) is in memory that device {} may not {}", name, address,
                state_->memory.device(), reads ? "read" : "write");
  }
  if (address % size != 0) {
    throw Error(failure_, "{} ({:#x}) is not aligned to {} bytes", name, address, size);
  }
  Wide begin = address;
  Wide end = begin + size;
  for (const auto& [length, step] : axes) {
    const Wide reach = Wide{std::min(length - 1, kLargest)} * std::clamp(step, -kLargest, kLargest);
    (reach < 0 ? begin : end) += reach * size;
  }
  if (begin < allocation->address || end > allocation->address + allocation->size) {
    throw Error(failure_, "{} ({} at {:#x}) overruns its allocation of {} bytes at {:#x}", name,
                shape_of(axes), address, allocation->size, allocation->address);
  }
  if (!device::checked_run()) return;
  using Operand = device::Operand;
  const Operand::Use write = use == Use::Update ? Operand::Use::Update : Operand::Use::Write;
  Operand operand{std::string(name),
                  address,
                  static_cast<uint64_t>(size),
                  {},
                  reads ? Operand::Use::Select : write};
  for (const auto& [length, step] : axes)
    operand.axes.push_back({length, length > 1 ? step * size : 0});
  if (engine::current_operation)
    return device::notify(&device::Listener::uses, std::vector{operand});
  entry::operands_of_call().push_back(std::move(operand));
}

void Bounds::check(std::string_view name, const void* first, int64_t size, int64_t count,
                   Use use) const {
  check(name, first, size, std::array{Axis{count, 1}}, use);
}

void Bounds::check_on_host(std::string_view name, const void* pointer) const {
  if (pointer == nullptr) throw Error(failure_, "{} is null", name);
  const auto found = state_->memory.space().find(device::to_address(pointer));
  if (found && found->kind == device::MemoryKind::Device) {
    throw Error(failure_, "{} is in device memory, but must be on the host", name);
  }
}

MathStream::MathStream(CUstream stream) {
  refuse_after_fork();
  stream_ = to_stream(runtime_context(), stream);
}

const device::Context& MathStream::context() const { return stream_->context(); }

unsigned MathStream::sm() const { return context().device().profile().sm(); }

void MathStream::submit(const char* name, std::function<void()> body) const {
  start(*stream_, {name, std::move(body)});
}

void MathStream::submit(const char* name, std::function<void()> body,
                        const device::GemmShape& shape) const {
  start(*stream_, {name, std::move(body), shape});
}

void MathStream::run(const char* name, std::function<void()> body) const {
  const hostmath::ExternalPoolScope external_pool;
  device::LibraryCall call{name, std::move(body)};
  attach_operands(call);
  stream_->run(std::move(call));
}

}  // namespace softwarp::api
