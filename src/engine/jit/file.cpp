#include "engine/jit/file.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "support/error.h"

namespace softwarp::engine::jit {
namespace {

/// Calls `move(done)`, a pread or a pwrite, until `size` bytes are done.
template <class Move>
bool move_all(size_t size, Move move) {
  for (size_t done = 0; done < size;) {
    const ssize_t count = move(done);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    done += count;
  }
  return true;
}

}  // namespace

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

std::optional<struct stat> File::status() const {
  struct stat result{};
  if (fstat(descriptor_, &result) != 0) return std::nullopt;
  return result;
}

std::optional<std::string> File::read(size_t limit) const {
  const auto facts = status();
  if (!facts) return std::nullopt;
  std::string contents(std::min<size_t>(facts->st_size, limit), '\0');
  const bool whole = move_all(contents.size(), [&](size_t done) {
    return pread(descriptor_, contents.data() + done, contents.size() - done, done);
  });
  if (!whole) return std::nullopt;
  return contents;
}

bool File::write(std::string_view contents) const {
  return move_all(contents.size(), [&](size_t done) {
    return pwrite(descriptor_, contents.data() + done, contents.size() - done, done);
  });
}

Pages::Pages(size_t size, int protection, int flags, int descriptor)
    : data_(static_cast<std::byte*>(mmap(nullptr, size, protection, flags, descriptor, 0))),
      size_(size) {
  if (data_ == MAP_FAILED) {
    throw Error(Status::OutOfMemory, "cannot map {} bytes: {}", size, describe_errno(errno));
  }
}

Pages::~Pages() { munmap(data_, size_); }

std::string describe_errno(int code) { return std::generic_category().message(code); }

}  // namespace softwarp::engine::jit
