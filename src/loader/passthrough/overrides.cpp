#include "loader/passthrough/overrides.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "loader/fatal_error.h"
#include "support/file_name.h"

namespace softwarp::loader {
namespace {

const char* value_of(const Override& choice) {
  const char* value = choice.variable != nullptr ? choice.variable->find() : nullptr;
  return value != nullptr && *value != '\0' ? value : nullptr;
}

}  // namespace

const Override* override_of(const Library* library) {
  if (library == nullptr) return nullptr;
  const auto* found = std::ranges::find(kOverrides, library->link_name, &Override::link_name);
  return found == kOverrides.end() ? nullptr : found;
}

Path override_path(const Library& library) {
  const Override& choice = *override_of(&library);
  const char* value = value_of(choice);
  if (value == nullptr) return {};
  struct stat status{};
  const bool is_folder = stat(value, &status) == 0 && S_ISDIR(status.st_mode);
  Path path{};
  if (is_folder || choice.companion) {
    const size_t length = std::strlen(value) - (is_folder ? 0 : file_name(value).size());
    std::snprintf(path.data(), path.size(), "%.*s/%s", static_cast<int>(length), value,
                  library.soname);
  } else {
    std::snprintf(path.data(), path.size(), "%s", value);
  }
  if (access(path.data(), R_OK) == 0) return path;
  if (choice.companion) return {};
  fatal_error("cannot load %s: tried %s: %s; set %s to the real library or its folder",
              library.soname, path.data(), std::strerror(errno), choice.variable->name);
}

const Library* library_overridden_by(const char* path) {
  for (const Override& choice : kOverrides) {
    struct stat named{};
    struct stat loaded{};
    const char* value = choice.companion ? nullptr : value_of(choice);
    if (value != nullptr && stat(value, &named) == 0 && stat(path, &loaded) == 0 &&
        named.st_dev == loaded.st_dev && named.st_ino == loaded.st_ino) {
      return find_library(choice.link_name);
    }
  }
  return nullptr;
}

}  // namespace softwarp::loader
