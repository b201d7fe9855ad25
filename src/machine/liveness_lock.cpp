#include "machine/liveness_lock.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "support/error.h"

namespace softwarp::machine {
namespace {

struct flock byte_lock(off_t byte, short type) {
  struct flock lock{};
  lock.l_type = type;
  lock.l_start = byte;
  lock.l_len = 1;
  return lock;
}

}  // namespace

std::optional<LivenessLock> LivenessLock::take(const Descriptor& file, off_t byte, Kind kind) {
  const bool shared = kind == Kind::Shared;
  struct flock lock = byte_lock(byte, shared ? F_RDLCK : F_WRLCK);
  while (fcntl(file.get(), shared ? F_OFD_SETLKW : F_OFD_SETLK, &lock) != 0) {
    if (errno == EAGAIN || errno == EACCES) return std::nullopt;
    if (errno != EINTR) throw Error(Status::Unknown, "cannot lock a file: {}", system_reason());
  }
  void* mapping = mmap(nullptr, 1, PROT_NONE, MAP_SHARED, file.get(), 0);
  if (mapping == MAP_FAILED) {
    throw Error(Status::OutOfMemory, "cannot map a lock file: {}", system_reason());
  }
  madvise(mapping, 1, MADV_DONTFORK);
  return LivenessLock(mapping);
}

bool LivenessLock::is_held(const Descriptor& file, off_t byte) {
  struct flock lock = byte_lock(byte, F_WRLCK);
  return fcntl(file.get(), F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

LivenessLock::LivenessLock(void* mapping) : mapping_(mapping), process_(getpid()) {}

LivenessLock::LivenessLock(LivenessLock&& other) noexcept
    : mapping_(std::exchange(other.mapping_, nullptr)), process_(other.process_) {}

LivenessLock& LivenessLock::operator=(LivenessLock&& other) noexcept {
  std::swap(mapping_, other.mapping_);
  std::swap(process_, other.process_);
  return *this;
}

LivenessLock::~LivenessLock() {
  if (mapping_ != nullptr && is_owner()) munmap(mapping_, 1);
}

bool LivenessLock::is_owner() const { return process_ == getpid(); }

}  // namespace softwarp::machine
