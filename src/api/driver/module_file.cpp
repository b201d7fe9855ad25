#include "api/driver/module_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "api/arguments/handles.h"
#include "support/descriptor.h"

namespace softwarp::api::driver {

ModuleFile::ModuleFile(const char* path) : path_(path) {
  constexpr off_t kMaxBytes = off_t{4} << 30;
  require(path != nullptr, "the file name is null");
  const auto unreadable = [&](const std::string& reason) {
    return Error(Status::FileNotFound, "cannot read {}: {}", path, reason);
  };
  const Descriptor file(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0) throw unreadable(system_reason());
  if (!S_ISREG(status.st_mode)) throw unreadable("it is not a regular file");
  if (status.st_size > kMaxBytes)
    throw Error(Status::InvalidImage, "{} is larger than 4 GiB", path);
  if (status.st_size == 0) return;
  void* const start = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (start == MAP_FAILED) throw unreadable(system_reason());
  bytes_ = {static_cast<std::byte*>(start), static_cast<size_t>(status.st_size)};
}

ModuleFile::~ModuleFile() {
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

}  // namespace softwarp::api::driver
