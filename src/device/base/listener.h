#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace softwarp {
class Error;
enum class Status : int;
}  // namespace softwarp

namespace softwarp::machine {
struct Card;
struct Machine;
}  // namespace softwarp::machine

namespace softwarp::device {

struct Allocation;
class Context;
struct Copy;
struct Fill;
struct FinishedWork;
class Function;
struct KernelLaunch;
struct LibraryCall;
struct Operand;
struct OrderedWork;
class Stream;

/// Something that a card would have done, and Softwarp has not.
struct Refusal {
  std::string_view function;  ///< Of the API, or an operator of the PyTorch bridge.
  std::string_view code;      ///< A kernel's symbol or a file's name, if one is to blame.
  std::string_view message;
  bool drops_work = true;  ///< False for a query.
};

enum class BlockEvent : uint8_t {
  Allocated,
  Untracked,  ///< Allocated, in a segment whose memory is used outside its blocks' lives.
  Freed,
  Unmapped,  ///< Part of a segment goes back to CUDA.
};

/// The observer interface of the report, the trace and the checker. Calls come from any thread, at
/// times under the caller's locks, so a listener must not wait for other work.
class Listener {
 public:
  Listener() = default;
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  virtual ~Listener() = default;

  /// The process has initialised CUDA.
  virtual void started(const machine::Machine& /*machine*/) {}

  /// A function of a library above the driver and the runtime, such as cuBLAS, is being called.
  virtual void called(std::string_view /*function*/) {}
  /// A call of any API but NVML fails. `function` is a string literal.
  virtual void failed(std::string_view /*function*/, Status /*status*/) {}
  virtual void refused(const Refusal& /*refusal*/) {}
  /// The error becomes the context's sticky one.
  virtual void faulted(const Context& /*context*/, const Error& /*error*/) {}
  /// The kernel needs more registers than a block of that size can have.
  virtual void launch_failed(Function* /*kernel*/, const Error& /*error*/) {}
  /// Softwarp has made a choice that the user may want to know of.
  virtual void noted(std::string_view /*text*/) {}
  /// The PyTorch bridge has started: from now on the program's own threads do a device's work.
  virtual void bridge_started() {}
  /// The PyTorch bridge runs an operator.
  virtual void bridged(std::string_view /*name*/) {}

  // Work goes onto a stream. A graph's work does so at each launch, and not when it is captured.
  virtual void queued(const Context& /*context*/, const KernelLaunch& /*kernel*/) {}
  virtual void queued(const Context& /*context*/, const Copy& /*copy*/) {}
  virtual void queued(const Context& /*context*/, const Fill& /*fill*/) {}
  virtual void queued(const Context& /*context*/, const LibraryCall& /*call*/) {}
  /// A stream has finished a piece of work. This is called only if some listener times_work().
  virtual void ran(const Context& /*context*/, const FinishedWork& /*done*/) {}
  [[nodiscard]] virtual bool times_work() const { return false; }
  // Only under --check. Work that has been placed in the happens-before order always ends, even if
  // a fault keeps it from starting.
  virtual void placed(const OrderedWork& /*work*/) {}
  virtual void starts(const OrderedWork& /*work*/) {}
  virtual void ends(const OrderedWork& /*work*/) {}
  /// The work that the calling thread is running turns out to use this memory.
  virtual void uses(const std::vector<Operand>& /*operands*/) {}
  /// A caching allocator above CUDA has done something with a block. It may hold its lock.
  virtual void pooled(BlockEvent /*event*/, uint64_t /*address*/, uint64_t /*bytes*/) {}
  /// A PyTorch operator returns, on a thread that holds no such lock.
  virtual void operator_returned() {}
  /// host_clock() may have advanced.
  virtual void host_synchronized() {}
  /// cudaMallocAsync has made an allocation, or cudaFreeAsync is about to queue its release.
  virtual void allocated_in(Stream* /*stream*/, uint64_t /*address*/) {}
  virtual void freed_in(Stream* /*stream*/, uint64_t /*address*/) {}

  /// In a dry run, the program is given zeros in place of a result.
  virtual void read_back() {}

  // These three must not look anything up in the address space, whose lock may be held.
  virtual void allocated(const Allocation& /*allocation*/) {}
  virtual void freed(const Allocation& /*allocation*/) {}
  /// Another process may write the allocation that starts there.
  virtual void exported(uint64_t /*address*/) {}
  /// The card has no room for `bytes`. The call may yet succeed, once it has emptied a pool.
  virtual void card_full(const machine::Card& /*card*/, uint64_t /*bytes*/, uint64_t /*used*/) {}
};

/// For the library's constructors, before any API call. The listener is never destroyed.
void add_listener(Listener& listener);

[[nodiscard]] std::span<Listener* const> listeners();

/// Tells every listener, as in `notify(&Listener::bridged, name)`.
template <class... Parameters, class... Arguments>
void notify(void (Listener::*event)(Parameters...), const Arguments&... arguments) {
  for (Listener* listener : listeners()) (listener->*event)(arguments...);
}

}  // namespace softwarp::device
