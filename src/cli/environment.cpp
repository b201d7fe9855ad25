#include "cli/environment.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <utility>

#include "loader/passthrough/library.h"
#include "loader/search_path.h"
#include "machine/run.h"
#include "support/cache_folder.h"
#include "support/error.h"

namespace softwarp::cli {
namespace {

/// With an audit library, glibc fixes the size of static thread-local storage before it loads the
/// program's libraries, and jemalloc alone needs more than the default spare. Every thread's stack
/// pays for the spare, so it stays small. A value of the user's is kept.
std::string with_spare_thread_storage(const char* tunables) {
  const std::string name = "glibc.rtld.optional_static_tls=";
  if (tunables == nullptr || *tunables == '\0') return name + "4096";
  const std::string given = tunables;
  return given.find(name) == std::string::npos ? given + ":" + name + "4096" : given;
}

bool can_make(std::filesystem::path folder) {
  while (access(folder.c_str(), F_OK) != 0 && folder.has_relative_path())
    folder = folder.parent_path();
  return access(folder.c_str(), W_OK | X_OK) == 0;
}

/// A cubin that a framework cached for a real card has no PTX, and tunings that it makes here would
/// mislead it there. A folder that the user has chosen is kept.
void separate_framework_caches(Variables& settings) {
  const std::string root = cache_folder();
  if (!can_make(root)) return;
  for (const auto& [variable, name] : {std::pair{"CUPY_CACHE_DIR", "cupy"},
                                       {"NUMBA_CACHE_DIR", "numba"},
                                       {"TORCHINDUCTOR_CACHE_DIR", "inductor"},
                                       {"TRITON_CACHE_DIR", "triton"}}) {
    if (std::getenv(variable) == nullptr) settings[variable] = root + "/" + name;
  }
}

}  // namespace

std::string library_folder() {
  const auto program = std::filesystem::read_symlink("/proc/self/exe");
  const auto built = program.parent_path().parent_path() / "lib";
  const auto installed = built / "softwarp";
  const auto folder = std::filesystem::exists(built / loader::kAuditLibrary) ? built : installed;
  if (!std::filesystem::exists(folder / loader::kAuditLibrary)) {
    throw Error(Status::NotFound, "{} is missing; keep bin/ and lib/ side by side",
                (folder / loader::kAuditLibrary).string());
  }
  if (folder.string().find_first_of(":;") != std::string::npos) {
    throw Error(Status::InvalidValue,
                "search paths cannot hold the ':' or ';' in {}; move Softwarp to another folder",
                folder.string());
  }
  return folder;
}

Variables run_environment(Variables settings) {
  const std::string folder = library_folder();
  const auto put_first = [&](const char* name, const std::string& entry, std::string_view ending) {
    settings[name] = loader::put_first(entry, std::getenv(name), ending);
  };
  // These two also replace the entries of any other copy of Softwarp.
  put_first("LD_AUDIT", folder + "/" + loader::kAuditLibrary, loader::kAuditLibrary);
  put_first("PYTHONPATH", folder + "/" + loader::kPythonFolder, loader::kPythonFolder);
  // For programs such as Triton, which search for libcuda themselves and link to it.
  put_first("LD_LIBRARY_PATH", folder, folder);
  put_first("LIBRARY_PATH", folder, folder);
  settings["PATH"] = loader::with_programs(folder + "/" + loader::kProgramFolder);
  if (std::getenv(machine::kRunVariable) == nullptr) {
    settings.try_emplace(machine::kRunVariable, machine::new_run_folder());
  }
  settings["GLIBC_TUNABLES"] = with_spare_thread_storage(std::getenv("GLIBC_TUNABLES"));
  // For programs that have nvcc make cubins while they run. The option keeps the PTX in those.
  if (std::getenv("NVCC_APPEND_FLAGS") == nullptr) {
    settings["NVCC_APPEND_FLAGS"] = "--ptxas-options=-lineinfo";
  }
  separate_framework_caches(settings);
  return settings;
}

Variables pass_through_environment() {
  const std::string audit = library_folder() + "/" + loader::kPassThroughAudit;
  return {
      {"LD_AUDIT", loader::put_first(audit, std::getenv("LD_AUDIT"), loader::kPassThroughAudit)},
      {"GLIBC_TUNABLES", with_spare_thread_storage(std::getenv("GLIBC_TUNABLES"))},
  };
}

}  // namespace softwarp::cli
