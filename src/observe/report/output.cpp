#include "observe/report/output.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

#include "support/clock.h"
#include "support/descriptor.h"
#include "support/error.h"

namespace softwarp::observe {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(const std::string& path) {
  throw Error(Status::InvalidValue, "cannot write {}: {}", path, system_reason());
}

/// Where a file is to be written, and what is there now.
struct Target {
  fs::path path;
  bool exists = false;
  bool stream = false;
  mode_t mode = 0666;
};

Target resolve(const std::string& path) {
  Target target{path};
  struct stat status{};
  target.exists = stat(path.c_str(), &status) == 0;
  if (!target.exists && errno != ENOENT) fail(path);
  if (path.ends_with('/') || (target.exists && S_ISDIR(status.st_mode))) {
    errno = EISDIR;
    fail(path);
  }
  if (target.exists) {
    if (access(path.c_str(), W_OK) != 0) fail(path);
    target.mode = status.st_mode & 0777;
    // These name a descriptor, even if a plain file is behind it.
    target.stream = !S_ISREG(status.st_mode) || path.starts_with("/dev/std") ||
                    path.starts_with("/dev/fd/") || path.starts_with("/proc/self/");
  }
  while (!target.stream && fs::is_symlink(target.path)) {
    target.path = target.path.parent_path() / fs::read_symlink(target.path);
  }
  return target;
}

/// A new file beside the target, which is removed unless it has taken the target's place.
class TemporaryFile {
 public:
  TemporaryFile(const Target& target, const std::string& name)
      : path_(target.path.parent_path() / fmt::format(".softwarp-{}-{:x}", getpid(), now_ns())),
        file_(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, target.mode)) {
    if (!file_) fail(name);
  }
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile() { unlink(path_.c_str()); }

  [[nodiscard]] const Descriptor& file() const { return file_; }
  [[nodiscard]] bool replace(const Target& target) const {
    return fdatasync(file_.get()) == 0 && rename(path_.c_str(), target.path.c_str()) == 0;
  }

 private:
  fs::path path_;
  Descriptor file_;
};

bool write_all(const Descriptor& file, std::string_view text) {
  while (!text.empty()) {
    const ssize_t count = write(file.get(), text.data(), text.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) text.remove_prefix(count);
  }
  return true;
}

}  // namespace

void check_writable(const std::string& path) {
  const Target target = resolve(path);
  if (!target.stream) const TemporaryFile temporary(target, path);
}

void write_file(const std::string& path, std::string_view contents) {
  const Target target = resolve(path);
  if (target.stream) {
    const Descriptor file(open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
    if (!file || !write_all(file, contents)) fail(path);
    return;
  }
  const TemporaryFile temporary(target, path);
  if (!write_all(temporary.file(), contents) || !temporary.replace(target)) fail(path);
}

}  // namespace softwarp::observe
