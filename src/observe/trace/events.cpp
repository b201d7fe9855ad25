#include "observe/trace/events.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdio>
#include <memory>
#include <mutex>

#include "observe/trace/file.h"
#include "observe/trace/json_string.h"
#include "support/clock.h"
#include "support/command_line.h"
#include "support/descriptor.h"

namespace softwarp::observe::trace {
namespace {

constexpr uint64_t kFlushEveryNs = 100'000'000;
/// Above every thread's number.
constexpr uint64_t kFirstStreamTrack = 1 << 23;

constinit thread_local uint64_t own_track = 0;

/// Caches the "pid" and "tid" fields of a thread's latest event.
struct TrackFields {
  pid_t pid = 0;
  uint64_t track = 0;
  ShortString text;
};

void write_label(Line& line, std::string_view kind, pid_t pid, uint64_t track,
                 std::string_view name) {
  (line << R"(,{"name":")" << kind << R"(","ph":"M","pid":)").number(pid) << R"(,"tid":)";
  (line.number(track) << R"(,"args":{"name":)").quoted(name) << "}}\n";
}

class Writer {
 public:
  explicit Writer(std::string path) : path_(std::move(path)) {}

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] pid_t pid() const { return pid_; }

  void add(std::string_view event, uint64_t now) {
    const std::scoped_lock lock(mutex_);
    if (spool_ == nullptr && !open_spool()) return;
    put(event);
    if (now >= next_flush_ns_ || spool_->abandoned != 0) flush(now);
  }

  void stop_spooling() {
    const std::scoped_lock lock(mutex_);
    ending_ = true;
    if (spool_ == nullptr) return;
    flush(0);
    unlink(spool_path(path_, pid_).c_str());
  }

  /// A stream that is pushed out of the table gets a new track if it is used again.
  uint64_t track(int device, uint64_t stream, std::string_view name) {
    const std::scoped_lock lock(mutex_);
    const auto known = std::ranges::find_if(tracks_, [&](const Track& each) {
      return each.number == 0 || (each.device == device && each.stream == stream);
    });
    if (known != tracks_.end() && known->number != 0) return known->number;
    const Track fresh{device, stream, kFirstStreamTrack + streams_};
    tracks_[streams_++ % tracks_.size()] = fresh;
    Line line;
    write_label(line, "thread_name", pid_, fresh.number,
                "GPU " + std::to_string(device) + ", " + std::string(name));
    if (spool_ != nullptr || open_spool()) put(line.view());
    return fresh.number;
  }

 private:
  struct Track {
    int device = 0;
    uint64_t stream = 0;
    uint64_t number = 0;
  };

  /// After an exec, the file holds the events from before it. Without a file, plain memory serves.
  bool open_spool() {
    const Descriptor file(ending_ ? -1
                                  : open(spool_path(path_, pid_).c_str(),
                                         O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
    constexpr int kAccess = PROT_READ | PROT_WRITE;
    void* start = MAP_FAILED;
    if (file && posix_fallocate(file.get(), 0, sizeof(Spool)) == 0) {
      start = mmap(nullptr, sizeof(Spool), kAccess, MAP_SHARED, file.get(), 0);
    }
    if (start == MAP_FAILED) {
      start = mmap(nullptr, sizeof(Spool), kAccess, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    }
    if (start == MAP_FAILED) return report_failure();
    madvise(start, sizeof(Spool), MADV_DONTFORK);
    spool_ = static_cast<Spool*>(start);
    if (spool_->used != 0 || spool_->added != 0) flush(0);
    Line line;
    write_label(line, "process_name", pid_, pid_, command_line(kMaxEscapedBytes));
    put(line.view());
    return true;
  }

  void put(std::string_view event) {
    if (spool_->used + event.size() > spool_->bytes.size()) flush(now_ns());
    const uint64_t used = spool_->used;
    std::memcpy(spool_->bytes.data() + used, event.data(), event.size());
    spool_->used.store(used + event.size(), std::memory_order_release);
  }

  void flush(uint64_t now) {
    next_flush_ns_ = ending_ ? 0 : now + kFlushEveryNs;
    if (failed_) spool_->used = 0;
    if (!failed_ && (spool_->used | spool_->added) != 0 && !flush_spool(path_, *spool_))
      report_failure();
  }

  bool report_failure() {
    if (std::exchange(failed_, true)) return false;
    dprintf(STDERR_FILENO, "softwarp: the trace of process %d stops here: cannot write %s: %s\n",
            pid_, path_.c_str(), system_reason().c_str());
    return false;
  }

  std::string path_;
  pid_t pid_ = getpid();
  std::mutex mutex_;
  Spool* spool_ = nullptr;
  uint64_t next_flush_ns_ = 0;
  bool ending_ = false;
  bool failed_ = false;
  std::array<Track, 1024> tracks_{};
  uint64_t streams_ = 0;
};

/// Never destroyed, since threads may call until the process has gone.
constinit Writer* writer = nullptr;

}  // namespace

void record_to(const std::string& path) {
  writer = new Writer(path);
  pthread_atfork(nullptr, nullptr, [] {
    writer = new Writer(writer->path());
    own_track = 0;
  });
}

bool recording() { return writer != nullptr; }

void stop_spooling() {
  if (recording()) writer->stop_spooling();
}

uint64_t thread_track() {
  if (own_track == 0) own_track = gettid();
  return own_track;
}

uint64_t stream_track(int device, uint64_t stream, std::string_view name) {
  return writer->track(device, stream, name);
}

[[gnu::flatten]] Event::Event(std::string_view category, std::string_view name, const Span& span)
    : end_ns_(span.end_ns) {
  *this << R"(,{"name":")" << name << "\"";
  constinit thread_local TrackFields cached;
  TrackFields& known = cached;
  if (known.pid != writer->pid() || known.track != span.track) {
    Line text;
    ((text << R"(","ph":"X","pid":)").number(writer->pid()) << R"(,"tid":)").number(span.track);
    known = {writer->pid(), span.track, ShortString((text << R"(,"ts":)").view())};
  }
  *this << R"(,"cat":")" << category << known.text;
  (microseconds(span.begin_ns) << R"(,"dur":)").microseconds(span.end_ns - span.begin_ns);
  *this << R"(,"args":{)";
}

void Event::record() { writer->add((*this << "}}\n").view(), end_ns_); }

void record_gemm(std::string_view function, const Gemm& gemm, const Span& span) {
  const auto [type, m, n, k, batch, complex] = gemm;
  Line name;
  (((name << type << " ").number(m) << "x").number(n) << "x").number(k);
  if (batch != 1) (name << ", batch ").number(batch);
  double flops = complex ? 8 : 2;
  for (const int64_t size : {m, n, k, batch}) flops *= static_cast<double>(size);

  Event event("gemm", name.view(), span);
  event << R"("function":")" << function << R"(","type":")" << type;
  (((event << R"(","m":)").number(m) << R"(,"n":)").number(n) << R"(,"k":)").number(k);
  ((event << R"(,"batch":)").number(batch) << R"(,"flops":)").number(flops);
  event.record();
}

}  // namespace softwarp::observe::trace
