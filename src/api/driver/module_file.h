#pragma once

#include <cstddef>
#include <span>

#include "ptx/image/image.h"

namespace softwarp::api::driver {

/// A file of PTX, a fatbin or a cubin. It is mapped, so only what is looked at is ever read.
class ModuleFile {
 public:
  /// Throws Error(FileNotFound), or Error(InvalidImage) for a file above 4 GiB.
  explicit ModuleFile(const char* path);
  ModuleFile(const ModuleFile&) = delete;
  ModuleFile& operator=(const ModuleFile&) = delete;
  ~ModuleFile();

  /// Valid while the file lives. Throws Error(InvalidImage) for a file of another kind.
  [[nodiscard]] ptx::Image image() const { return ptx::Image::in(bytes_, path_); }

 private:
  const char* path_;
  std::span<std::byte> bytes_;
};

}  // namespace softwarp::api::driver
