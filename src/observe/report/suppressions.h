#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "observe/report/report.h"

namespace softwarp::observe {

/// The findings that the user accepts with --suppress: a file with one KIND:NAME on each line.
class Suppressions {
 public:
  Suppressions() = default;
  /// Throws Error, naming the file and the line.
  explicit Suppressions(const std::string& path);

  /// The first line that matches. `other_name` is the kernel on the other side of a race.
  [[nodiscard]] std::optional<std::string> match(const Finding& finding,
                                                 std::string_view other_name) const;

 private:
  struct Suppression {
    std::string kind;
    std::string name;
  };

  static Suppression parse(std::string_view line);

  std::vector<Suppression> suppressions_;
};

}  // namespace softwarp::observe
