#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>
#include "support/environment.h"

// Edits search paths such as PATH, for the command line and the core library. The audit library
// cannot use this header, because it allocates.
namespace softwarp::loader {

/// The folder for PYTHONPATH, relative to the libraries.
inline constexpr const char* kPythonFolder = "softwarp/python";
/// The folder for PATH, which holds nvidia-smi.
inline constexpr const char* kProgramFolder = "softwarp/bin";
inline constexpr const char* kAuditLibrary = "libsoftwarp_audit.so";

/// The entries of a list such as PYTHONPATH. An empty entry means the working directory.
inline std::vector<std::string_view> split_list(std::string_view list,
                                                std::string_view separators = ":") {
  std::vector<std::string_view> entries;
  for (size_t start = 0; !list.empty() && start <= list.size();) {
    const size_t end = std::min(list.find_first_of(separators, start), list.size());
    entries.push_back(list.substr(start, end - start));
    start = end + 1;
  }
  return entries;
}

/// `list` with `first` at its head and without the entries that it replaces:
/// those that end in `ending`.
inline std::string put_first(const std::string& first, std::string_view list,
                             std::string_view ending) {
  std::string result = first;
  for (const std::string_view entry : split_list(list)) {
    if (!entry.ends_with(ending)) result.append(":").append(entry);
  }
  return result;
}

/// PATH, with this installation's kProgramFolder first. If it is unset, glibc's default is used.
inline std::string with_programs(const std::string& folder) {
  const char* path = env::kPath.find();
  return put_first(folder, path == nullptr ? "/bin:/usr/bin" : path, kProgramFolder);
}

}  // namespace softwarp::loader
