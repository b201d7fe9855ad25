#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "observe/report/frames.h"

namespace softwarp::observe {

/// Findings name source files without their folders. This finds them again in the Git work tree
/// around the working directory, or else under that directory.
class SourceTree {
 public:
  /// Looks for files with these names.
  explicit SourceTree(const std::set<std::string_view>& names);

  /// The path from the tree's root. Of several files with the name, it is the one that has the line
  /// and mentions the frame's function. Nothing if that leaves a doubt.
  [[nodiscard]] std::optional<std::string> find(const Frame& frame) const;

 private:
  struct File {
    std::filesystem::path path;
    std::string text;
  };

  std::multimap<std::string, File, std::less<>> files_;  ///< By name, and shallowest first.
};

}  // namespace softwarp::observe
