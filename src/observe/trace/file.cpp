#include "observe/trace/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <charconv>
#include <vector>

#include "support/descriptor.h"

namespace softwarp::observe::trace {
namespace {

// traceEvents comes first, which is how viewers know the format.
constexpr std::string_view kHead =
    "{\"traceEvents\":[\n"
    R"({"name":"softwarp-trace","ph":"M","pid":0,"tid":0,"args":{"version":1}})"
    "\n";
constexpr std::string_view kTail =
    R"(],"displayTimeUnit":"ns","otherData":{"format":"softwarp-trace","version":1}})"
    "\n";
constexpr std::string_view kSpoolEnding = ".spool";

/// The trace, locked. It is opened for each use, since a program may fork or close descriptors.
class LockedTrace {
 public:
  LockedTrace(const std::string& path, int flags)
      : file_(open(path.c_str(), O_RDWR | O_CLOEXEC | O_NONBLOCK | flags, 0666)) {
    while (file_ && flock(file_.get(), LOCK_EX) != 0 && errno == EINTR) {
    }
  }
  LockedTrace(const LockedTrace&) = delete;
  LockedTrace& operator=(const LockedTrace&) = delete;
  /// Closing is not enough if another thread has forked meanwhile.
  ~LockedTrace() {
    if (file_) flock(file_.get(), LOCK_UN);
  }

  explicit operator bool() const { return static_cast<bool>(file_); }

  /// Where the last whole event ends, or -1.
  [[nodiscard]] off_t end_of_events() const {
    struct stat status{};
    if (fstat(file_.get(), &status) != 0) return -1;
    std::string last = read_before(status.st_size, kTail.size());
    if (last == kTail) return status.st_size - std::ssize(kTail);

    // A process was killed as it wrote.
    last = read_before(status.st_size, 32 << 10);
    const size_t newline = last.rfind('\n');
    errno = EBADMSG;
    if (newline == std::string::npos || status.st_size < std::ssize(kHead)) return -1;
    return status.st_size - std::ssize(last) + static_cast<off_t>(newline) + 1;
  }

  /// Makes `text` and the tail all that follows `offset`.
  [[nodiscard]] bool end_with(off_t offset, std::string_view text) const {
    if (!write_at(offset, text) || !write_at(offset, kTail)) return false;
    // Truncating is slow, and seldom needed.
    return lseek(file_.get(), 0, SEEK_END) == offset || ftruncate(file_.get(), offset) == 0;
  }

  /// Adds those of the spool's events that the trace lacks. A process may be killed at any point.
  [[nodiscard]] bool add(Spool& spool) const {
    const off_t end = end_of_events();
    if (end < 0) return false;
    const uint64_t used = std::min<uint64_t>(spool.used, spool.bytes.size());
    std::string_view events(spool.bytes.data(), used);
    events.remove_prefix(std::min<uint64_t>(spool.added, used));
    if (const off_t from = spool.adding_from; from > 0 && from < end) {
      const off_t count = std::min(end - from, std::ssize(events));
      const std::string there = read_before(from + count, count);
      const size_t same = std::ranges::mismatch(there, events).in1 - there.begin();
      events.remove_prefix(events.substr(0, same).rfind('\n') + 1);
    }
    spool.added = used - events.size();
    spool.adding_from = end;
    const bool written = end_with(end, events);
    const int cause = errno;
    if (!written && end_with(end, "")) errno = cause;
    spool.added = used;
    spool.adding_from = 0;
    return written;
  }

 private:
  [[nodiscard]] std::string read_before(off_t end, off_t count) const {
    std::string text(std::min(end, count), '\0');
    const ssize_t got = pread(file_.get(), text.data(), text.size(), end - std::ssize(text));
    return got == std::ssize(text) ? text : std::string();
  }

  [[nodiscard]] bool write_at(off_t& offset, std::string_view text) const {
    while (!text.empty()) {
      const ssize_t count = pwrite(file_.get(), text.data(), text.size(), offset);
      if (count < 0 && errno != EINTR) return false;
      text.remove_prefix(std::max<ssize_t>(count, 0));
      offset += std::max<ssize_t>(count, 0);
    }
    return true;
  }

  Descriptor file_;
};

std::vector<std::string> spools(const std::string& trace) {
  const size_t slash = trace.rfind('/') + 1;
  const std::string folder = trace.substr(0, slash);
  const size_t digits = trace.size() - slash + 2;
  std::vector<std::string> paths;
  DIR* listing = opendir(folder.c_str());
  if (listing == nullptr) return paths;
  while (const dirent* entry = readdir(listing)) {
    const std::string_view name = entry->d_name;
    pid_t pid = 0;
    if (name.size() > digits) std::from_chars(name.begin() + digits, name.end(), pid);
    if (pid <= 0 || spool_path(trace, pid) != folder + entry->d_name) continue;
    paths.push_back(folder + entry->d_name);
  }
  closedir(listing);
  return paths;
}

/// Null if the file has the wrong size, as when its process is still creating it.
Spool* map_spool(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  if (!file || lseek(file.get(), 0, SEEK_END) != sizeof(Spool)) return nullptr;
  void* start = mmap(nullptr, sizeof(Spool), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  return start == MAP_FAILED ? nullptr : static_cast<Spool*>(start);
}

}  // namespace

std::string spool_path(const std::string& trace, pid_t process) {
  const size_t name = trace.rfind('/') + 1;
  std::string path = trace.substr(0, name).append(".").append(trace, name);
  return path.append(".").append(std::to_string(process)).append(kSpoolEnding);
}

bool create_trace(const std::string& path) {
  for (const std::string& stale : spools(path)) unlink(stale.c_str());
  const LockedTrace file(path, O_CREAT);
  return file && file.end_with(0, kHead);
}

bool flush_spool(const std::string& path, Spool& spool) {
  const LockedTrace file(path, 0);
  const bool written = file && file.add(spool);
  spool.used = 0;
  spool.added = 0;
  return written;
}

bool recover_events(const std::string& path) {
  const LockedTrace file(path, 0);
  const off_t end = file ? file.end_of_events() : -1;
  int cause = end >= 0 && file.end_with(end, "") ? 0 : errno;
  for (const std::string& name : spools(path)) {
    if (Spool* spool = map_spool(name)) {
      spool->abandoned = 1;
      if (cause == 0 && !file.add(*spool)) cause = errno;
      munmap(spool, sizeof(Spool));
    }
    unlink(name.c_str());
  }
  errno = cause;
  return cause == 0;
}

}  // namespace softwarp::observe::trace
