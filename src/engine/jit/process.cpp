// A child that is cloned with no exit signal is hidden from SIGCHLD and wait(), but execve undoes
// that. So the host's child is a supervisor that never calls execve, and the program is the
// supervisor's child. The supervisor shares the host's memory, because fork would copy page tables
// and make every later write fault. It also shares its thread's local storage, so it makes only raw
// system calls.
//
// The standard streams are files in memory. Unlike pipes they never fill, raise SIGPIPE, or stay
// open because the host has forked.
#include "engine/jit/process.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <new>

#include "engine/jit/pages.h"
#include "support/descriptor.h"
#include "support/environment.h"
#include "support/error.h"

// glibc's other name for clone, which the sanitizers do not mistake for a fork.
extern "C" int bare_clone(int (*body)(void*), void* stack, int flags, void* argument,
                          ...) __asm__("__clone");

#define SOFTWARP_BARE __attribute__((no_sanitize("address", "thread", "undefined")))

namespace softwarp::engine::jit {
namespace {

constexpr size_t kStackBytes = size_t{64} << 10;
constexpr size_t kMaxOutput = size_t{256} << 20;
constexpr size_t kMaxErrorLine = 500;
constexpr int kStreams = 3;

/// The memory that the host, the supervisor and the program's process share.
struct SpawnState {
  const char* program;
  const char* const* arguments;
  int streams[kStreams];
  timespec time_limit;
  pid_t host;
  std::byte* program_stack;

  pid_t supervisor = 0;
  int start_error = 0;
  int status = SIGKILL;  ///< As from wait(). It stands if the supervisor is killed.
  bool timed_out = false;
};

/// Has `signal` sent when the parent ends. False if it has ended already.
SOFTWARP_BARE bool signal_on_parent_death(pid_t parent, int signal) {
  syscall(SYS_setpgid, 0, 0);
  syscall(SYS_prctl, PR_SET_PDEATHSIG, signal, 0, 0, 0);
  return syscall(SYS_getppid) == parent;
}

SOFTWARP_BARE void keep_only_streams(const SpawnState& spawn) {
  // A host that has closed its own standard streams may have got their numbers for ours.
  long copies[kStreams];
  for (int i = 0; i < kStreams; ++i) {
    copies[i] = syscall(SYS_fcntl, spawn.streams[i], F_DUPFD, kStreams);
  }
  for (int i = 0; i < kStreams; ++i) syscall(SYS_dup3, copies[i], i, 0);
  if (syscall(SYS_close_range, kStreams, ~0U, 0) == 0) return;
  rlimit limit{};  // Linux before 5.9.
  syscall(SYS_prlimit64, 0, RLIMIT_NOFILE, nullptr, &limit);
  for (rlim_t i = kStreams; i < limit.rlim_cur; ++i) syscall(SYS_close, i);
}

SOFTWARP_BARE int exec_program(void* argument) {
  SpawnState& spawn = *static_cast<SpawnState*>(argument);
  if (!signal_on_parent_death(spawn.supervisor, SIGKILL)) return 1;
  const rlimit no_core{};
  syscall(SYS_prlimit64, 0, RLIMIT_CORE, &no_core, nullptr);
  const uint64_t no_signals = 0;
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &no_signals, nullptr, sizeof(no_signals));
  const char* const no_variables[] = {nullptr};
  syscall(SYS_execve, spawn.program, spawn.arguments, no_variables);
  spawn.start_error = errno;
  return 1;
}

SOFTWARP_BARE int supervise(void* argument) {
  SpawnState& spawn = *static_cast<SpawnState*>(argument);
  if (!signal_on_parent_death(spawn.host, SIGTERM)) return 0;
  keep_only_streams(spawn);
  const uint64_t default_action[4] = {};
  for (int signal = 1; signal < NSIG; ++signal) {
    syscall(SYS_rt_sigaction, signal, default_action, nullptr, sizeof(uint64_t));
  }

  spawn.supervisor = static_cast<pid_t>(syscall(SYS_getpid));
  const pid_t child =
      bare_clone(exec_program, spawn.program_stack, CLONE_VM | CLONE_VFORK | SIGCHLD, &spawn);
  if (child < 0) {
    spawn.start_error = errno;
    return 0;
  }
  const uint64_t awaited = 1U << (SIGCHLD - 1) | 1U << (SIGTERM - 1);
  while (syscall(SYS_wait4, child, &spawn.status, WNOHANG, nullptr) != child) {
    const long signal =
        syscall(SYS_rt_sigtimedwait, &awaited, nullptr, &spawn.time_limit, sizeof(awaited));
    spawn.timed_out = signal < 0 && errno == EAGAIN;
    if (spawn.timed_out || signal == SIGTERM) {
      syscall(SYS_kill, -child, SIGKILL);
      syscall(SYS_wait4, child, &spawn.status, 0, nullptr);
      break;
    }
  }
  return 0;
}

/// Valgrind aborts on a process that shares memory and goes on running, so there it gets a copy.
int supervisor_flags() {
  return env::kLdPreload.text().find("vgpreload") != std::string_view::npos ? 0 : CLONE_VM;
}

Error cannot_start(const std::string& program, int cause) {
  return {Status::Unknown, "cannot start {}: {}", program, system_reason(cause)};
}

void check_exit(const SpawnState& spawn, const Descriptor& error_stream, bool any_status) {
  if (spawn.start_error != 0) throw cannot_start(spawn.program, spawn.start_error);
  if (spawn.timed_out) {
    throw Error(Status::Unknown, "{} took more than {} s", spawn.program, spawn.time_limit.tv_sec);
  }
  if (spawn.status == 0 || (any_status && WIFEXITED(spawn.status))) return;
  std::string line = error_stream.read(kMaxErrorLine).value_or("");
  line.erase(std::ranges::find(line, '\n'), line.end());
  if (WIFSIGNALED(spawn.status)) {
    throw Error(Status::Unknown, "{} was ended by signal {}{}{}", spawn.program,
                WTERMSIG(spawn.status), line.empty() ? "" : ": ", line);
  }
  if (!line.empty()) throw Error(Status::Unknown, "{}", line);
  throw Error(Status::Unknown, "{} exited with {}", spawn.program, WEXITSTATUS(spawn.status));
}

}  // namespace

std::string run_hidden(const std::string& program, std::string_view input,
                       const ProcessSettings& settings) {
  const auto make_stream = [&](std::string_view contents) {
    Descriptor stream(memfd_create("softwarp-compiler", MFD_CLOEXEC));
    if (!stream || !stream.write(contents)) throw cannot_start(program, errno);
    return stream;
  };
  const std::array streams{make_stream(input), make_stream(""), make_stream("")};
  const Pages stacks(2 * kStackBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS);
  const Pages shared(sizeof(SpawnState), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS);
  std::vector<const char*> arguments{program.c_str()};
  for (const std::string& argument : settings.arguments) arguments.push_back(argument.c_str());
  arguments.push_back(nullptr);
  auto* spawn = new (shared.data()) SpawnState{
      .program = program.c_str(),
      .arguments = arguments.data(),
      .streams = {streams[0].get(), streams[1].get(), streams[2].get()},
      .time_limit = {settings.time_limit.count(), 0},
      .host = static_cast<pid_t>(syscall(SYS_getpid)),  // Binds syscall() before the clone.
      .program_stack = stacks.data() + kStackBytes};

  const pid_t supervisor =
      bare_clone(supervise, stacks.data() + stacks.size(), supervisor_flags(), spawn);
  if (supervisor < 0) throw cannot_start(program, errno);
  siginfo_t ending{};
  while (waitid(P_PID, supervisor, &ending, WEXITED | __WCLONE) != 0 && errno != ECHILD) {
  }

  check_exit(*spawn, streams[2], settings.wants_log);
  auto output = streams[settings.wants_log ? 2 : 1].read(kMaxOutput + 1);
  if (!output || output->size() > kMaxOutput) {
    throw Error(Status::Unknown, "{} wrote more than {} MiB", program, kMaxOutput >> 20);
  }
  return std::move(*output);
}

}  // namespace softwarp::engine::jit
