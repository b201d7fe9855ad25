#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "observe/report/report.h"

namespace softwarp::observe {

/// Folds, suppresses, prints and counts the findings of a process. Thread-safe.
class FindingsLog {
 public:
  /// Findings with the same key and `other_name` are folded into the first, so the key must tell
  /// kinds and kernels apart. `make` is called only if the text is needed, with the log locked.
  /// `other_name` is the kernel, library call or operator on the other side of a race.
  void add(const std::string& key, uint64_t count, const std::function<Finding()>& make,
           std::string_view other_name = {});

 private:
  /// What repeats need to know of the first finding with their key.
  struct Seen {
    std::string kind;
    bool is_warning = false;
    std::optional<std::string> suppression;
    bool printed = false;
  };

  void print(const Finding& finding);

  std::mutex mutex_;
  std::unordered_map<std::string, Seen> seen_;
  size_t printed_ = 0;
};

}  // namespace softwarp::observe
