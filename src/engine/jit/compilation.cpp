#include "engine/jit/compilation.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <condition_variable>
#include <deque>
#include <filesystem>
#include <functional>
#include <mutex>
#include <optional>
#include <set>
#include <utility>

#include "engine/jit/cache.h"
#include "engine/jit/executable.h"
#include "engine/jit/process.h"
#include "support/descriptor.h"
#include "support/elf.h"
#include "support/error.h"
#include "support/message.h"
#include "support/thread.h"

namespace softwarp::engine::jit {
namespace {

constexpr std::chrono::seconds kTimeLimit{300};
/// About a third of a busy core. With much less, a kernel that fills every core would starve the
/// compilation that ends its slowness.
constexpr int kBackgroundNiceness = 3;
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

  [[nodiscard]] std::string key(std::string_view request) const {
    return digest({compiler_, request});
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

  /// Runs jobs one at a time, on a thread that lasts while there are any. False if there is none.
  [[nodiscard]] bool enqueue(std::function<void()> job) {
    const std::scoped_lock lock(mutex_);
    if (!serving_) serving_ = start_thread(kThreadName, [this] { serve(); });
    if (serving_) jobs_.push_back(std::move(job));
    return serving_;
  }

  [[nodiscard]] bool in_forked_child() const { return getpid() != process_; }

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
    serving_ = false;
  }

  const pid_t process_ = getpid();
  const std::string compiler_ = identify_compiler();
  Cache cache_{"", 0};
  std::mutex mutex_;
  std::set<std::string> reported_;
  std::deque<std::function<void()>> jobs_;
  bool serving_ = false;
};

}  // namespace

struct Compilation::State {
  std::string kernel_name;
  std::string request;
  std::string key;
  HiddenProcess process;
  std::optional<Executable> executable;
  std::atomic<const void*> entry{nullptr};

  std::atomic<bool> started{false};
  std::atomic<bool> claimed{false};  ///< Whoever sets it goes on to finish().
  std::atomic<bool> abandoned{false};
  std::mutex mutex;
  std::condition_variable changed;
  bool finished = false;

  void compile(int niceness) {
    if (abandoned || claimed.exchange(true)) return;
    try {
      Service& service = Service::get();
      // Another process may have compiled it while this one queued.
      std::optional<std::string> code = service.find(key);
      if (!code) {
        code = process.run(kCompiler, request, {kTimeLimit, niceness});
        if (code->empty()) throw Error(Status::Unknown, "{} wrote no code", kCompiler);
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
    if (!abandoned) {
      Service::get().report(
          fmt::format("kernel '{}' stays in the interpreter", demangle(kernel_name)), cause);
    }
    finish();
  }

  void fail_to_start_thread() {
    if (!claimed.exchange(true)) fail("cannot start a thread: " + system_reason(EAGAIN));
  }

  void finish() {
    started = true;
    claimed = true;
    std::string().swap(request);
    const std::scoped_lock lock(mutex);
    finished = true;
    changed.notify_all();
  }
};

Compilation::Compilation(std::string kernel_name, std::string request)
    : state_(std::make_shared<State>()) {
  const Service& service = Service::get();
  state_->kernel_name = std::move(kernel_name);
  state_->key = service.key(request);
  state_->request = std::move(request);
  try {
    if (const auto code = service.find(state_->key)) state_->install(*code);
  } catch (const Error& error) {
    state_->fail(error.message());
  }
}

Compilation::~Compilation() {
  state_->abandoned = true;
  if (!Service::get().in_forked_child()) state_->process.cancel();
}

void Compilation::start() {
  if (state_->started || state_->started.exchange(true)) return;
  if (!Service::get().enqueue([state = state_] { state->compile(kBackgroundNiceness); })) {
    state_->fail_to_start_thread();
  }
}

void Compilation::wait() {
  if (entry() != nullptr) return;
  state_->started = true;
  // A caller that waits gets a thread of its own, ahead of the background queue.
  if (!state_->claimed && !start_thread(kThreadName, [state = state_] { state->compile(0); })) {
    state_->fail_to_start_thread();
  }
  std::unique_lock lock(state_->mutex);
  state_->changed.wait(lock, [this] { return state_->finished; });
}

const void* Compilation::entry() const { return state_->entry.load(std::memory_order_acquire); }

}  // namespace softwarp::engine::jit
