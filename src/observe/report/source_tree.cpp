#include "observe/report/source_tree.h"

#include <fcntl.h>

#include <algorithm>
#include <deque>

#include "observe/report/allow_list.h"
#include "support/descriptor.h"
#include "support/file_name.h"

namespace softwarp::observe {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMostEntries = 500'000;
constexpr size_t kLargestSource = 4 << 20;
constexpr size_t kMostOfOneName = 64;

fs::path find_root() {
  std::error_code error;
  fs::path start = fs::current_path(error);
  for (fs::path folder = start; folder.has_relative_path(); folder = folder.parent_path()) {
    if (fs::exists(folder / ".git", error)) return folder;
  }
  return start;
}

bool may_hold_sources(std::string_view folder) {
  return !folder.starts_with('.') && folder != "site-packages" && folder != "node_modules";
}

}  // namespace

SourceTree::SourceTree(const std::set<std::string_view>& names) {
  if (names.empty()) return;
  const fs::path root = find_root();
  size_t entries = 0;
  for (std::deque<fs::path> folders{root}; !folders.empty(); folders.pop_front()) {
    std::error_code error;  // What cannot be read is left out.
    for (fs::directory_iterator entry(folders.front(), error); entry != fs::directory_iterator();
         entry.increment(error)) {
      if (++entries > kMostEntries) return;
      if (entry->is_symlink(error)) continue;
      const std::string name = entry->path().filename();
      if (entry->is_directory(error)) {
        if (may_hold_sources(name)) folders.push_back(entry->path());
      } else if (names.contains(name) && entry->is_regular_file(error) &&
                 files_.count(name) < kMostOfOneName) {
        const Descriptor file(open(entry->path().c_str(), O_RDONLY | O_CLOEXEC));
        files_.emplace(name, File{entry->path().lexically_relative(root),
                                  file.read(kLargestSource).value_or("")});
      }
    }
  }
}

std::optional<std::string> SourceTree::find(const Frame& frame) const {
  std::vector<const File*> candidates;
  for (auto [each, end] = files_.equal_range(file_name(frame.file)); each != end; ++each) {
    const std::string& text = each->second.text;
    if (text.size() == kLargestSource || std::ranges::count(text, '\n') + 1 >= frame.line) {
      candidates.push_back(&each->second);
    }
  }
  if (candidates.size() > 1) {
    const std::string function = bare_name(frame.function);
    std::erase_if(candidates,
                  [&](const File* file) { return file->text.find(function) == std::string::npos; });
  }
  // A build folder may hold copies.
  const auto is_copy = [&](const File* file) { return file->text == candidates.front()->text; };
  if (candidates.empty() || !std::ranges::all_of(candidates, is_copy)) return std::nullopt;
  return candidates.front()->path;
}

}  // namespace softwarp::observe
