#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "machine/life_lock.h"

namespace softwarp::machine {

/// The path for a new run. Nothing is created.
[[nodiscard]] std::string new_run_folder();

/// A run as its first member found it.
struct RunDescription {
  std::string folder;
  pid_t starter = 0;
  uint64_t start_ns = 0;
  std::string spec;
  std::string directory;  ///< What the paths in `spec` are relative to.
};

/// This user's runs that have a living member.
[[nodiscard]] std::vector<RunDescription> live_runs();

/// A process's membership of a run. The first member makes the run's folder, which only the user
/// can enter, and the last removes it. A forked child is no member.
class Run {
 public:
  /// Throws Error if the folder cannot be made, or is not this user's own.
  explicit Run(std::string folder);
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run() { leave(); }

  /// The run that SOFTWARP_RUN names, joined on first use and left at exit.
  [[nodiscard]] static Run& current();
  /// Gives this process and its children a run, unless they have one.
  static void name_if_unnamed();

  [[nodiscard]] const std::string& folder() const { return folder_; }

  /// Has `action` called before the folder goes, if this member turns out to be the last.
  void at_end(std::function<void(const std::string& folder)> action);
  void leave() noexcept;

 private:
  std::string folder_;
  std::optional<LifeLock> lock_;
  std::function<void(const std::string&)> at_end_;
};

}  // namespace softwarp::machine
