#include "engine/jit/compilation.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <condition_variable>
#include <cstdlib>
#include <deque>
#include <filesystem>
#include <fstream>
#include <functional>
#include <mutex>
#include <optional>
#include <set>
#include <utility>

#include "engine/jit/cache.h"
#include "engine/jit/executable.h"
#include "engine/jit/process.h"
#include "engine/pool/workers.h"
#include "support/descriptor.h"
#include "support/elf.h"
#include "support/environment.h"
#include "support/error.h"
#include "support/message.h"
#include "support/thread.h"

namespace softwarp::engine::jit {
namespace {

constexpr std::chrono::seconds kTimeLimit{300};
constexpr std::chrono::seconds kWaitAtExit{1};
/// A cache entry of this size is no code, but a note that a process began to compile it. The byte
/// is Request::resumable.
constexpr size_t kNoteBytes = 1;
constexpr const char* kThreadName = "softwarp-jit";

std::string locate_compiler() {
  Dl_info self{};
  dladdr(&kTimeLimit, &self);
  std::error_code ignored;
  const char* library = self.dli_fname != nullptr ? self.dli_fname : "";
  return std::filesystem::absolute(library, ignored).parent_path() / "softwarp/compiler";
}

// Found at load time. Later the program may have changed its folder, or be waiting for a kernel
// inside dlopen, whose lock dladdr takes.
const std::string& kCompiler = *new std::string(locate_compiler());

/// The linker's hash of the compiler, or failing that our own. Empty if it cannot be read.
std::string identify_compiler() {
  const Descriptor file(open(kCompiler.c_str(), O_RDONLY | O_CLOEXEC));
  const auto status = file.status();
  if (!status || !S_ISREG(status->st_mode) || status->st_size == 0) return "";
  const Pages pages(status->st_size, PROT_READ, MAP_PRIVATE, file.get());
  ElfFile::Bytes bytes(pages.data(), pages.size());
  if (const auto elf = ElfFile::open(bytes)) {
    for (size_t i = 0; i < elf->section_count(); ++i) {
      const Elf64_Shdr section = elf->section(i);
      if (elf->name(section) == ".note.gnu.build-id")
        bytes = elf->contents(section).value_or(bytes);
    }
  }
  return digest({{reinterpret_cast<const char*>(bytes.data()), bytes.size()}});
}

/// What the process's compilations share.
class Service {
 public:
  /// Never destroyed: a program may exit during a compilation.
  static Service& get() {
    static Service& service = *new Service();
    return service;
  }

  [[nodiscard]] std::string key(std::string_view identity) const {
    return digest({compiler_, identity});
  }
  [[nodiscard]] std::optional<std::string> find(const std::string& key) const {
    return cache_.find(key);
  }
  void store(const std::string& key, std::string_view code) {
    try {
      cache_.store(key, code);
    } catch (const std::exception& error) {
      report_no_cache(error);
    }
  }

  /// Code from another build may not fit this library.
  void check_compiler_is_unchanged() const {
    if (identify_compiler() == compiler_) return;
    throw Error(Status::IllegalState, "{} has changed since the program started", kCompiler);
  }

  /// Prints each cause once, however many kernels meet it.
  void report(std::string_view consequence, const std::string& cause) {
    const std::scoped_lock lock(mutex_);
    if (reported_.insert(cause).second) print_message(fmt::format("{}: {}", consequence, cause));
  }

  /// Runs as many jobs at once as there are workers, on threads that last while there are any jobs.
  /// False if there is no thread.
  [[nodiscard]] bool enqueue(std::function<void()> job) {
    std::call_once(registered_, [] { std::atexit([] { get().finish_jobs(); }); });
    const std::scoped_lock lock(mutex_);
    if (threads_ < worker_count() && start_thread(kThreadName, [this] { serve(); })) ++threads_;
    if (threads_ != 0) jobs_.push_back(std::move(job));
    return threads_ != 0;
  }

 private:
  Service() {
    try {
      cache_ = Cache::from_environment();
    } catch (const Error& error) {
      report_no_cache(error);
    }
  }

  void report_no_cache(const std::exception& error) {
    report("compiled kernels are not kept", error.what());
  }

  void serve() {
    std::unique_lock lock(mutex_);
    while (!jobs_.empty()) {
      std::function<void()> job = std::move(jobs_.front());
      jobs_.pop_front();
      lock.unlock();
      std::exchange(job, nullptr)();
      lock.lock();
    }
    --threads_;
    idle_.notify_all();
  }

  /// Work that is under way goes into the cache for the next run, unless it takes long.
  void finish_jobs() {
    if (getpid() != process_ || !cache_.is_enabled()) return;
    std::unique_lock lock(mutex_);
    idle_.wait_for(lock, kWaitAtExit, [this] { return threads_ == 0; });
  }

  const pid_t process_ = getpid();
  const std::string compiler_ = identify_compiler();
  Cache cache_{"", 0};
  std::mutex mutex_;
  std::set<std::string> reported_;
  std::deque<std::function<void()>> jobs_;
  uint32_t threads_ = 0;
  std::condition_variable idle_;
  std::once_flag registered_;
};

}  // namespace

struct Compilation::State {
  std::string kernel_name;
  std::string key;
  std::optional<bool> interrupted;
  std::optional<Executable> executable;
  std::atomic<const void*> entry{nullptr};

  std::atomic<bool> started{false};  ///< Whoever sets it goes on to finish().
  std::mutex mutex;
  std::condition_variable changed;
  bool finished = false;

  void compile(const std::string& request, std::optional<bool> note) {
    try {
      Service& service = Service::get();
      // Another process may have compiled it while this one queued.
      std::optional<std::string> code = service.find(key);
      if (!code || code->size() == kNoteBytes) {
        if (note) service.store(key, std::string(kNoteBytes, *note ? '1' : '0'));
        code = run_hidden(kCompiler, request, {kTimeLimit});
        if (code->size() <= kNoteBytes) throw Error(Status::Unknown, "{} wrote no code", kCompiler);
        service.check_compiler_is_unchanged();
        service.store(key, *code);
      }
      install(*code);
    } catch (const std::exception& error) {
      fail(error.what());
    }
  }

  void install(std::string_view code) {
    entry.store(executable.emplace(code).entry(), std::memory_order_release);
    finish();
  }

  void fail(const std::string& cause) {
    Service::get().report(
        fmt::format("kernel '{}' stays in the interpreter", demangle(kernel_name)), cause);
    finish();
  }

  void finish() {
    started = true;
    const std::scoped_lock lock(mutex);
    finished = true;
    changed.notify_all();
  }
};

Compilation::Compilation(std::string kernel_name, std::string_view identity)
    : state_(std::make_shared<State>()) {
  const Service& service = Service::get();
  state_->kernel_name = std::move(kernel_name);
  state_->key = service.key(identity);
  try {
    const std::optional<std::string> code = service.find(state_->key);
    if (code && code->size() == kNoteBytes) {
      state_->interrupted = code->front() == '1';
    } else if (code) {
      state_->install(*code);
    }
  } catch (const Error& error) {
    state_->fail(error.message());
  }
}

std::optional<bool> Compilation::interrupted() const { return state_->interrupted; }

void Compilation::start(const std::function<Request()>& make_request, bool in_background) {
  if (state_->started || state_->started.exchange(true)) return;
  Request request = make_request();
  const std::optional<bool> note = in_background ? std::optional(request.resumable) : std::nullopt;
  std::string bytes = encode(std::move(request));
  if (const char* path = env::kJitRequest.find()) std::ofstream(path) << bytes;
  const auto job = [state = state_, bytes = std::move(bytes), note] {
    state->compile(bytes, note);
  };
  // A caller that waits gets a thread of its own, ahead of the queue.
  if (!(in_background ? Service::get().enqueue(job) : start_thread(kThreadName, job))) {
    state_->fail("cannot start a thread: " + system_reason(EAGAIN));
  }
}

void Compilation::wait(std::optional<std::chrono::milliseconds> limit) {
  std::unique_lock lock(state_->mutex);
  state_->changed.wait_for(lock, limit.value_or(2 * kTimeLimit),
                           [this] { return state_->finished; });
}

const void* Compilation::entry() const { return state_->entry.load(std::memory_order_acquire); }

}  // namespace softwarp::engine::jit
