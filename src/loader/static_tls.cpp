#include "loader/static_tls.h"

#include <link.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "loader/object_file.h"
#include "support/environment.h"

namespace softwarp::loader {
namespace {

// The dynamic linker's lock guards these.
char** program_arguments = nullptr;  ///< Null once the program is loaded.
size_t bytes_needed = 0;

/// glibc passes main()'s arguments to constructors.
[[gnu::constructor]] void save_arguments(int /*argc*/, char** argv) {
  // After `ld.so ./app` they lack the dynamic linker's own, so the command cannot be repeated.
  if (getauxval(AT_BASE) != 0) program_arguments = argv;
}

/// Of several entries, glibc takes the last.
size_t current_reserve() {
  const std::string_view tunables = env::kGlibcTunables.text();
  const size_t at = tunables.rfind(kStaticTlsTunable);
  if (at == std::string_view::npos) return kDefaultStaticTlsReserve;
  return std::strtoul(&tunables[at] + kStaticTlsTunable.size(), nullptr, 0);
}

/// The path that was executed, which gives the process its name, unless that was a script's.
Path program_path() {
  Path path{};
  if (readlink("/proc/self/exe", path.data(), path.size() - 1) < 0) return path;
  const auto* given = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
  struct stat first{};
  struct stat second{};
  if (stat(given, &first) == 0 && stat(path.data(), &second) == 0 &&
      first.st_dev == second.st_dev && first.st_ino == second.st_ino) {
    std::snprintf(path.data(), path.size(), "%s", given);
  }
  return path;
}

}  // namespace

void reserve_static_tls(const link_map& object, const ObjectFile& file) {
  const bool is_program = *object.l_name == '\0';  // glibc has made room for that.
  if (program_arguments == nullptr || is_program) return;
  bytes_needed += file.static_tls_bytes();
  if (bytes_needed <= std::max(current_reserve(), kDefaultStaticTlsReserve)) return;

  char* tunables = nullptr;
  const char* others = env::kGlibcTunables.find();
  if (asprintf(&tunables, "%s:%s%zu", others != nullptr ? others : "", kStaticTlsTunable.begin(),
               bytes_needed + kDefaultStaticTlsReserve) < 0) {
    return;
  }
  env::kGlibcTunables.set(tunables + (*tunables == ':' ? 1 : 0));
  execv(program_path().data(), program_arguments);
  program_arguments = nullptr;  // The dynamic linker will say that the storage has run out.
}

}  // namespace softwarp::loader

/// The link map first becomes consistent before any constructor of the program runs.
[[gnu::visibility("default")]] void la_activity(uintptr_t* /*cookie*/, unsigned int flag) {
  if (flag == LA_ACT_CONSISTENT) softwarp::loader::program_arguments = nullptr;
}
