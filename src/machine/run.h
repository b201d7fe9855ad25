#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "machine/liveness_lock.h"

// A run is a group of processes that share one virtual machine, through files in a private folder.
namespace softwarp::machine {

/// The path for a new run. Nothing is created.
[[nodiscard]] std::string new_run_folder();

/// What a run's first member records, for `softwarp smi`.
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
/// can enter, and the last removes it. A forked child is not a member.
class Run {
 public:
  /// Throws Error if the folder cannot be made, or is not this user's own.
  explicit Run(std::string folder);
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run() { leave(); }

  /// The run that SOFTWARP_RUN names, joined on first use and left at exit.
  [[nodiscard]] static Run& current();
  /// Sets SOFTWARP_RUN, unless it is set, so that this process and its children share a run.
  static void choose_folder_if_unset();

  [[nodiscard]] const std::string& folder() const { return folder_; }

  /// `action` is called before the folder is removed, if this member is the last to leave.
  void at_end(std::function<void(const std::string& folder)> action);
  void leave() noexcept;

 private:
  std::string folder_;
  std::optional<LivenessLock> lock_;
  std::function<void(const std::string&)> at_end_;
};

}  // namespace softwarp::machine
