#pragma once

#include <sys/types.h>

#include <array>
#include <optional>
#include <string>

#include "observe/report/counters.h"
#include "observe/report/report.h"
#include "support/environment.h"

namespace softwarp::observe {

/// They name the report's file. The first that is set counts.
inline constexpr std::array kPathVariables{env::kReport, env::kFakeGpuReport};

/// The process whose end ends the report: `softwarp run`, or else the first to load the libraries.
/// Its descendants inherit this through a variable, and add to its counters.
struct Reporter {
  pid_t pid = 0;
  bool supervises = false;  ///< Whether it is `softwarp run`.
  std::string path;         ///< Of the JSON. Absolute, or empty for none.

  [[nodiscard]] static std::optional<Reporter> inherited();
  void pass_on() const;

  /// Where its counters are, once a process has used CUDA.
  [[nodiscard]] std::string counters_path(const std::string& folder) const;

  struct Outcome {
    bool written = true;  ///< If not, a message has said why.
    bool clean = true;    ///< False for dropped work, and for what --check or --strict objects to.
  };

  /// Prints the summary and writes the file, unless another process has. The caller is a member of
  /// the run in `folder`.
  Outcome finish(Counters& counters, const std::string& folder, const Ending& ending) const;
};

/// The subcommand of `softwarp` that calls stand_by().
inline constexpr const char* kWatcherCommand = "stand-by";

/// Leaves a detached process behind, which keeps the run's folder, and finishes the inherited
/// Reporter's report if that process ends without having done so. Throws Error.
void stand_by();

}  // namespace softwarp::observe
