#include "machine/run.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>

#include <array>
#include <atomic>
#include <climits>
#include <cstdlib>
#include <fstream>
#include <memory>

#include "machine/machine.h"
#include "support/clock.h"
#include "support/environment.h"
#include "support/error.h"
#include "support/message.h"

namespace softwarp::machine {
namespace {

/// TMPDIR is ignored, so that `softwarp smi` in another terminal finds the run.
constexpr std::array kParents{"/dev/shm", "/tmp"};

constexpr const char* kDescription = "/description";

std::atomic<Run*> current_run{nullptr};

std::string name_prefix() { return fmt::format("softwarp-{}-", geteuid()); }

std::string parent_folder() {
  return access(kParents[0], W_OK | X_OK) == 0 ? kParents[0] : kParents[1];
}

std::vector<std::string> entries(const std::string& folder, std::string_view prefix) {
  std::vector<std::string> paths;
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()), &closedir);
  while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
    const std::string_view name = entry->d_name;
    if (name.starts_with(prefix) && !name.starts_with('.')) {
      paths.push_back(fmt::format("{}/{}", folder, name));
    }
  }
  return paths;
}

bool is_private(const struct stat& status) {
  return S_ISDIR(status.st_mode) && status.st_uid == geteuid() && (status.st_mode & 077) == 0;
}

std::vector<std::string> run_folders(const std::string& parent) {
  std::vector<std::string> folders = entries(parent, name_prefix());
  std::erase_if(folders, [](const std::string& folder) {
    struct stat status{};
    return lstat(folder.c_str(), &status) != 0 || !is_private(status);
  });
  return folders;
}

/// Each member holds a shared lock on this file.
std::string members_file(const std::string& folder) { return folder + "/members"; }

Descriptor open_members(const std::string& folder, int flags) {
  return Descriptor(open(members_file(folder).c_str(), O_RDWR | O_CLOEXEC | flags, 0600));
}

std::optional<LivenessLock> lock_members(const Descriptor& file, LivenessLock::Kind kind) {
  auto lock = LivenessLock::take(file, 0, kind);
  struct stat status{};
  if (fstat(file.get(), &status) != 0 || status.st_nlink == 0) lock.reset();
  return lock;
}

void remove_if_unused(const std::string& folder,
                      const std::function<void(const std::string&)>& first) {
  const Descriptor file = open_members(folder, O_CREAT);
  const auto lock = file ? lock_members(file, LivenessLock::Kind::Exclusive) : std::nullopt;
  if (!lock) return;
  if (first) first(folder);
  for (const std::string& path : entries(folder, "")) {
    if (path != members_file(folder)) unlink(path.c_str());
  }
  unlink(members_file(folder).c_str());  // Last, since a process that is joining waits for it.
  rmdir(folder.c_str());
}

// A description is four fields, each ended by a NUL.
void write_description(const std::string& folder) {
  std::array<char, PATH_MAX> directory{};
  static_cast<void>(getcwd(directory.data(), directory.size()));
  const std::string text = fmt::format("{1}{0}{2}{0}{3}{0}{4}{0}", '\0', getpid(), now_ns(),
                                       spec_from_environment(), directory.data());
  const Descriptor file(
      open((folder + kDescription).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  static_cast<void>(write(file.get(), text.data(), text.size()));
}

std::optional<RunDescription> read_description(const std::string& folder) {
  RunDescription run;
  run.folder = folder;
  std::ifstream file(folder + kDescription);
  (file >> run.starter).ignore();
  (file >> run.start_ns).ignore();
  std::getline(std::getline(file, run.spec, '\0'), run.directory, '\0');
  return file.good() ? std::optional(run) : std::nullopt;
}

// After the program's own destructors, which may still free memory.
[[gnu::destructor(101)]] void leave_current_run() {
  if (Run* run = current_run) run->leave();
}

}  // namespace

std::string new_run_folder() {
  uint64_t random = now_ns();
  static_cast<void>(getentropy(&random, sizeof random));
  return fmt::format("{}/{}{:016x}", parent_folder(), name_prefix(), random);
}

std::vector<RunDescription> live_runs() {
  std::vector<RunDescription> live;
  for (const char* parent : kParents) {
    for (const std::string& folder : run_folders(parent)) {
      const Descriptor file = open_members(folder, 0);
      if (!file || !LivenessLock::is_held(file, 0)) continue;
      if (auto run = read_description(folder)) live.push_back(std::move(*run));
    }
  }
  return live;
}

Run::Run(std::string folder) : folder_(std::move(folder)) {
  const auto failure = [&](const std::string& reason) {
    return Error(Status::NotPermitted, "cannot use {} for the run's shared state: {}; unset {}",
                 folder_, reason, env::kRun.name);
  };
  // The folder will be emptied, so it must not be one that holds anything else.
  if (!folder_.starts_with('/') || !folder_.substr(folder_.rfind('/')).starts_with("/softwarp-")) {
    throw failure("expected an absolute path whose last part starts with 'softwarp-'");
  }
  bool created = false;
  while (!lock_) {  // Retries if the last member is removing the folder.
    created = mkdir(folder_.c_str(), 0700) == 0;
    if (!created && errno != EEXIST) throw failure(system_reason());
    struct stat status{};
    if (lstat(folder_.c_str(), &status) != 0) continue;
    if (!is_private(status)) throw failure("it is not a folder that only this user can enter");
    const Descriptor file = open_members(folder_, O_CREAT);
    if (!file && errno != ENOENT) throw failure(system_reason());
    if (file) lock_ = lock_members(file, LivenessLock::Kind::Shared);
  }
  if (!created) return;
  write_description(folder_);
  // Clean up after runs whose last member was killed.
  for (const std::string& other : run_folders(parent_folder())) remove_if_unused(other, nullptr);
}

Run& Run::current() {
  // No mutex, which a fork could leave locked.
  Run* seen = current_run;
  if (seen != nullptr && (!seen->lock_ || seen->lock_->is_owner())) return *seen;
  choose_folder_if_unset();
  auto run = std::make_unique<Run>(env::kRun.find());
  return current_run.compare_exchange_strong(seen, run.get()) ? *run.release() : *seen;
}

void Run::choose_folder_if_unset() {
  if (env::kRun.text().empty()) env::kRun.set(new_run_folder().c_str());
}

void Run::at_end(std::function<void(const std::string&)> action) { at_end_ = std::move(action); }

void Run::leave() noexcept {
  if (!lock_ || !lock_->is_owner()) return;
  lock_.reset();
  try {
    remove_if_unused(folder_, at_end_);
  } catch (const std::exception& error) {
    print_message(error.what());
  }
}

}  // namespace softwarp::machine
