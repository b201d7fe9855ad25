#include "observe/test_journal.h"

#include <fmt/core.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>

#include "observe/report/output.h"
#include "support/message.h"

namespace softwarp::observe::test_journal {
namespace {

namespace fs = std::filesystem;

/// Past this, each kind gets one more entry, which stands for the rest.
constexpr ptrdiff_t kMostEntries = 20;

/// Never freed, since another thread may be using the old one.
constinit std::atomic<const std::string*> current_folder = nullptr;

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

}  // namespace

void set_folder(std::string_view path) {
  current_folder = path.empty() ? nullptr : new std::string(path);
}

void add(std::string_view kind, std::string_view key,
         const std::function<std::string()>& describe) {
  const std::string* folder = current_folder;
  if (folder == nullptr) return;
  const std::string entry =
      fmt::format("{}/{}.{:x}", *folder, kind, std::hash<std::string_view>{}(key));
  const std::string overflow = fmt::format("{}/{}.more", *folder, kind);
  if (exists(entry) || exists(overflow)) return;
  try {
    const bool full = std::distance(fs::directory_iterator(*folder), {}) >= kMostEntries;
    const std::string text = full ? fmt::format("and more of the kind '{}'", kind) : describe();
    write_file(full ? overflow : entry, fmt::format("{}\n{}", getpid(), text));
  } catch (const std::exception& error) {
    // A child may outlive the test session, and so its folder.
    if (exists(*folder)) print_message(fmt::format("cannot tell pytest: {}", error.what()));
  }
}

bool expects(std::string_view kind) {
  const std::string* folder = current_folder;
  return folder != nullptr && exists(fmt::format("{}/.expect-{}", *folder, kind));
}

}  // namespace softwarp::observe::test_journal
