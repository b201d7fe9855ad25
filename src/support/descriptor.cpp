#include "support/descriptor.h"

#include <algorithm>

namespace softwarp {
namespace {

/// Repeats `transfer(done)`, a pread or a pwrite, until `size` bytes are done.
template <class Transfer>
bool transfer_all(size_t size, Transfer transfer) {
  for (size_t done = 0; done < size;) {
    const ssize_t count = transfer(done);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    done += count;
  }
  return true;
}

}  // namespace

std::optional<struct stat> Descriptor::status() const {
  struct stat result{};
  if (fstat(number_, &result) != 0) return std::nullopt;
  return result;
}

std::optional<std::string> Descriptor::read(size_t limit) const {
  const auto file = status();
  if (!file) return std::nullopt;
  std::string contents(std::min<size_t>(file->st_size, limit), '\0');
  const bool whole = transfer_all(contents.size(), [&](size_t done) {
    return pread(number_, contents.data() + done, contents.size() - done, done);
  });
  if (!whole) return std::nullopt;
  return contents;
}

bool Descriptor::write(std::string_view contents) const {
  return transfer_all(contents.size(), [&](size_t done) {
    return pwrite(number_, contents.data() + done, contents.size() - done, done);
  });
}

}  // namespace softwarp
