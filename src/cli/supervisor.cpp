#include "cli/supervisor.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>

#include "support/descriptor.h"
#include "support/error.h"
#include "support/message.h"

namespace softwarp::cli {
namespace {

// Exit statuses, as in the shell.
constexpr int kCannotExecute = 126;
constexpr int kNotFound = 127;
constexpr int kSignalBase = 128;

sigset_t set_of(int signal) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal);
  return set;
}

/// Delivers a blocked signal to this process, with its default action.
void raise_with_default_action(int signal) {
  const sigset_t set = set_of(signal);
  std::signal(signal, SIG_DFL);
  raise(signal);
  sigprocmask(SIG_UNBLOCK, &set, nullptr);
  sigprocmask(SIG_BLOCK, &set, nullptr);
}

/// fork(), for a child that does not outlive this process.
pid_t fork_with_death_signal() {
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) throw Error(Status::Unknown, "cannot start a process: {}", system_reason());
  if (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)) raise(SIGKILL);
  return child;
}

/// A signal does not say whether it was sent to one process or to its group, and one that was sent
/// to the group has reached the child already. So this idle process joins the group, and is asked
/// whether it got the signal too. Linux signals a group's newest members first, so it has by then.
class GroupSignalProbe {
 public:
  explicit GroupSignalProbe(std::span<char*> command) {
    std::array<int, 2> ends{-1, -1};
    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data());
    socket_ = Descriptor(ends[0]);
    const Descriptor child_end(ends[1]);
    pid_ = fork_with_death_signal();
    if (pid_ == 0) serve(child_end.get(), command);
  }
  GroupSignalProbe(const GroupSignalProbe&) = delete;
  GroupSignalProbe& operator=(const GroupSignalProbe&) = delete;
  ~GroupSignalProbe() {
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }

  void resume() const { kill(pid_, SIGCONT); }

  [[nodiscard]] bool received(int signal) const {
    constexpr int kTimeoutMs = 1000;  // The probe may have been stopped.
    int answer = 0;
    while (recv(socket_.get(), &answer, sizeof answer, MSG_DONTWAIT) > 0) {
    }
    pollfd ready{socket_.get(), POLLIN, 0};
    return send(socket_.get(), &signal, sizeof signal, MSG_NOSIGNAL) > 0 &&
           poll(&ready, 1, kTimeoutMs) > 0 && recv(socket_.get(), &answer, sizeof answer, 0) > 0 &&
           answer == signal;
  }

 private:
  [[noreturn]] static void serve(int socket, std::span<char*> command) {
    // Hide the command line, or a signal that pkill sends by name would look like a group signal.
    prctl(PR_SET_NAME, "signal probe");
    char* last = command.back();
    std::fill(program_invocation_name, last + std::strlen(last), '\0');
    dup2(socket, 0);
    closefrom(1);
    const timespec now{};
    for (int signal = 0; recv(0, &signal, sizeof signal, 0) > 0;) {
      const sigset_t set = set_of(signal);
      const int answer = sigtimedwait(&set, nullptr, &now);
      send(0, &answer, sizeof answer, MSG_NOSIGNAL);
    }
    _exit(0);
  }

  Descriptor socket_;
  pid_t pid_ = 0;
};

[[noreturn]] void execute(std::span<char*> command) {
  execvp(command.front(), command.data());
  const std::string_view program = command.front();
  const int cause = errno;
  const bool searched = cause == ENOENT && program.find('/') == std::string_view::npos;
  const std::string reason = searched ? "command not found in PATH" : system_reason();
  print_message(fmt::format("cannot run '{}': {}", program, reason));
  _exit(cause == ENOENT ? kNotFound : kCannotExecute);
}

void forward_signal(const siginfo_t& signal, pid_t child, const GroupSignalProbe& probe) {
  if (signal.si_signo == SIGCONT) probe.resume();
  const bool to_group = signal.si_signo != SIGCONT && probe.received(signal.si_signo);
  if (to_group && (signal.si_code == SI_KERNEL || getpgid(child) == getpgrp())) return;
  if (signal.si_code <= 0 && signal.si_pid == child) return;  // The child sent it to its parent.
  if (signal.si_code == SI_QUEUE) {
    sigqueue(child, signal.si_signo, signal.si_value);
  } else {
    kill(child, signal.si_signo);
  }
}

/// So that the shell sees its job stop.
void stop_like_child(int signal) {
  sigset_t pending;
  sigpending(&pending);
  if (sigismember(&pending, SIGCONT) == 0) raise_with_default_action(signal);
}

observe::Ending wait_for_child(pid_t child, const GroupSignalProbe& probe, const sigset_t& all) {
  bool suspending = false;
  while (true) {
    siginfo_t signal{};
    if (sigwaitinfo(&all, &signal) < 0) continue;
    if (signal.si_signo == SIGTSTP || signal.si_signo == SIGCONT) {
      suspending = signal.si_signo == SIGTSTP;
    }
    if (signal.si_signo != SIGCHLD) forward_signal(signal, child, probe);

    int status = 0;
    if (waitpid(child, &status, WNOHANG | WUNTRACED) != child) continue;
    if (WIFEXITED(status)) return {"exited", WEXITSTATUS(status)};
    if (WIFSIGNALED(status)) return {"killed", std::nullopt, WTERMSIG(status)};
    // Whoever stops the child alone with SIGSTOP will also continue it alone.
    if (WSTOPSIG(status) != SIGSTOP || suspending) stop_like_child(WSTOPSIG(status));
  }
}

}  // namespace

observe::Ending supervise(std::span<char*> command) {
  sigset_t all;
  sigset_t inherited;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, &inherited);
  const auto on_child = std::signal(SIGCHLD, SIG_DFL);  // If ignored, there would be no status.

  const pid_t child = fork_with_death_signal();
  if (child == 0) {
    std::signal(SIGCHLD, on_child);
    sigprocmask(SIG_SETMASK, &inherited, nullptr);
    execute(command);
  }
  // So that a writer notices when the child closes its input.
  const Descriptor nothing(open("/dev/null", O_RDONLY | O_CLOEXEC));
  dup2(nothing.get(), STDIN_FILENO);
  return wait_for_child(child, GroupSignalProbe(command), all);
}

int exit_like_child(const observe::Ending& ending, bool succeeded) {
  if (!ending.signal) return *ending.status == 0 && !succeeded ? 1 : *ending.status;
  prctl(PR_SET_DUMPABLE, 0);
  raise_with_default_action(*ending.signal);
  _exit(kSignalBase + *ending.signal);
}

}  // namespace softwarp::cli
