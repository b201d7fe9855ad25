#include "engine/jit/process.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <future>
#include <thread>

#include "engine/folder.h"
#include "support/error.h"
#include "support/thread.h"

namespace softwarp::engine::jit {
namespace {

using namespace std::chrono_literals;
using testing::EndsWith;

class HiddenProcessTest : public FolderTest {
 protected:
  /// The future holds the script's output, or "error: " and the message.
  std::future<std::string> start(const std::string& script, const std::string& input = "",
                                 const ProcessSettings& settings = {60s}) {
    const std::string program = folder / "program";
    if (!script.empty()) {
      write_file(program, "#!/bin/sh\ncd " + folder.string() + "\n" + script + "\n");
      std::filesystem::permissions(program, std::filesystem::perms::owner_all);
    }
    auto result = std::make_shared<std::promise<std::string>>();
    EXPECT_TRUE(start_thread("test", [=] {
      try {
        result->set_value(run_hidden(program, input, settings));
      } catch (const Error& error) {
        result->set_value("error: " + error.message());
      }
    }));
    return result->get_future();
  }

  /// Runs until the file `go` exists, and then prints "done".
  static constexpr const char* kWaits =
      "echo $$ > draft; mv draft pid; until [ -e go ]; do sleep 0.01; done; printf done";

  pid_t await_script() {
    while (!std::filesystem::exists(folder / "pid")) std::this_thread::sleep_for(1ms);
    return std::stoi(read_file(folder / "pid"));
  }

  static bool ends_soon(pid_t id) {
    for (int i = 0; i < 20000 && kill(id, 0) == 0; ++i) std::this_thread::sleep_for(1ms);
    return kill(id, 0) != 0;
  }
};

TEST_F(HiddenProcessTest, PassesMoreThanAPipeHoldsInBothDirections) {
  EXPECT_EQ(start("tr a b", std::string(3'000'000, 'a')).get(), std::string(3'000'000, 'b'));
}

TEST_F(HiddenProcessTest, NeedNotHaveItsInputRead) {
  EXPECT_EQ(start("printf x", std::string(3'000'000, 'a')).get(), "x");
}

TEST_F(HiddenProcessTest, SaysHowTheProgramFailed) {
  EXPECT_THAT(start("").get(), EndsWith("/program: No such file or directory"));
  EXPECT_EQ(start("echo half; printf 'why\\nmore' >&2; exit 1").get(), "error: why");
  EXPECT_THAT(start("exit 7").get(), EndsWith("/program exited with 7"));
  EXPECT_THAT(start("kill -SEGV $$").get(), EndsWith("/program was ended by signal 11"));
}

TEST_F(HiddenProcessTest, IsKilledAtTheTimeLimit) {
  EXPECT_THAT(start("sleep 100", "", {1s}).get(), EndsWith("took more than 1 s"));
}

TEST_F(HiddenProcessTest, InheritsNoVariableAndNoDescriptor) {
  setenv("LD_PRELOAD", "libm.so.6", 1);
  const int descriptor = dup2(STDERR_FILENO, 77);
  EXPECT_EQ(
      start("[ -e /proc/$$/fd/77 -o -e /proc/$PPID/fd/77 ] || printf \"[$LD_PRELOAD]\"").get(),
      "[]");
  close(descriptor);
  unsetenv("LD_PRELOAD");
}

TEST_F(HiddenProcessTest, WorksWhenTheHostHasClosedItsStandardStreams) {
  EXPECT_EXIT(
      {
        for (int i = 0; i < 3; ++i) close(i);
        _exit(start("cat", "text").get() == "text" ? 0 : 1);
      },
      testing::ExitedWithCode(0), "");
}

TEST_F(HiddenProcessTest, IsHiddenFromWaitAndSigchld) {
  static std::atomic<int> signals = 0;
  signal(SIGCHLD, [](int) { ++signals; });
  auto result = start(kWaits);
  await_script();
  EXPECT_EQ(wait(nullptr), -1);
  EXPECT_EQ(errno, ECHILD);
  write_file(folder / "go", "");
  EXPECT_EQ(result.get(), "done");
  EXPECT_EQ(waitpid(-1, nullptr, __WALL | WNOHANG), -1);
  EXPECT_EQ(signals, 0);
  signal(SIGCHLD, SIG_DFL);
}

TEST_F(HiddenProcessTest, LearnsTheStatusWhenTheHostIgnoresSigchld) {
  signal(SIGCHLD, SIG_IGN);
  EXPECT_THAT(start("exit 3").get(), EndsWith("exited with 3"));
  signal(SIGCHLD, SIG_DFL);
}

TEST_F(HiddenProcessTest, IsOutsideTheGroupThatTheTerminalSignals) {
  auto result = start(kWaits);
  EXPECT_NE(getpgid(await_script()), getpgrp());
  write_file(folder / "go", "");
  EXPECT_EQ(result.get(), "done");
}

TEST_F(HiddenProcessTest, DoesNotWaitForAForkedHost) {
  auto result = start(kWaits);
  await_script();
  const pid_t child = fork();
  if (child == 0) _exit(pause());
  write_file(folder / "go", "");
  EXPECT_EQ(result.get(), "done");
  kill(child, SIGKILL);
  EXPECT_EQ(wait(nullptr), child);
}

TEST_F(HiddenProcessTest, EndsWhenTheHostIsKilled) {
  EXPECT_EXIT(
      {
        start(kWaits);
        await_script();
        raise(SIGKILL);
      },
      testing::KilledBySignal(SIGKILL), "");
  EXPECT_TRUE(ends_soon(await_script()));
}

}  // namespace
}  // namespace softwarp::engine::jit
