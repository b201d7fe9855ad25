#include "device/streams/ipc_event.h"

#include <linux/futex.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <atomic>
#include <climits>
#include <csignal>

#include "device/memory/host_pages.h"
#include "device/queues/queue.h"
#include "device/streams/stream.h"

namespace softwarp::device {
namespace {

/// Compares sequence numbers that wrap around.
bool is_before(uint32_t first, uint32_t second) { return static_cast<int32_t>(first - second) < 0; }

/// A process that has died but not been waited for counts as ended.
bool has_ended(pid_t process) {
  const Descriptor watch(static_cast<int>(syscall(SYS_pidfd_open, process, 0)));
  pollfd exit{watch.get(), POLLIN, 0};
  return watch ? poll(&exit, 1, 0) == 1 : kill(process, 0) != 0 && errno == ESRCH;
}

}  // namespace

/// Each cuEventRecord, in any process, takes the next sequence number. The event is complete when
/// `reached` has caught up with `recorded`.
struct IpcEvent::Page {
  std::atomic<uint32_t> recorded;  ///< The number of the latest record.
  std::atomic<uint32_t> reached;  ///< The highest that its stream has reached. Also the futex word.
  std::atomic<pid_t> recorder;    ///< The process that made the latest record.
};

IpcEvent::IpcEvent(const IpcHandle& handle) : handle_(handle) {
  const bool ours = handle.process == getpid();
  const Descriptor file = ours ? Descriptor() : handle.open(IpcHandle::Kind::Event);
  void* page = mmap(nullptr, page_size(), PROT_READ | PROT_WRITE, MAP_SHARED,
                    ours ? handle.descriptor : file.get(), static_cast<off_t>(handle.offset));
  if (page == MAP_FAILED) {
    throw Error(Status::OutOfMemory, "cannot map an interprocess event: {}", system_reason());
  }
  page_ = static_cast<Page*>(page);
}

IpcEvent::~IpcEvent() {
  // The page then reads as never recorded, so no waiter stays blocked.
  if (handle_.process == getpid()) madvise(page_, page_size(), MADV_REMOVE);
  munmap(page_, page_size());
}

void IpcEvent::record(Stream& stream) {
  page_->recorder = getpid();
  const auto reach = [self = shared_from_this(), record = ++page_->recorded] {
    std::atomic<uint32_t>& reached = self->page_->reached;
    uint32_t seen = reached;
    while (is_before(seen, record) && !reached.compare_exchange_weak(seen, record)) {
    }
    syscall(SYS_futex, &reached, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
  };
  if (stream.mark().reached()) {
    reach();
  } else {
    stream.notify(reach);
  }
}

// Also returns if the recorder dies, or if the event's creator destroys it, which zeroes
// `recorded`.
void IpcEvent::await(uint32_t record, pid_t recorder) const {
  constexpr timespec kLivenessInterval{.tv_sec = 0, .tv_nsec = 50'000'000};
  while (true) {
    const uint32_t seen = page_->reached;
    if (!is_before(seen, record) || is_before(page_->recorded, record)) return;
    const bool woken =
        syscall(SYS_futex, &page_->reached, FUTEX_WAIT, seen, &kLivenessInterval) == 0;
    if (!woken && has_ended(recorder)) return;
  }
}

Marker IpcEvent::marker() {
  const std::scoped_lock lock(mutex_);
  const uint32_t record = page_->recorded;
  if (!is_before(page_->reached, record)) return {};
  // A marker belongs to a queue of this process, so a private queue waits for the record.
  if (!watch_.queue || watched_ != record) {
    const auto queue = watch_.queue ? watch_.queue : std::make_shared<Queue>();
    watch_ = queue->push({{}, [self = shared_from_this(), record, by = page_->recorder.load()] {
                            self->await(record, by);
                          }});
    watched_ = record;
  }
  return watch_;
}

}  // namespace softwarp::device
