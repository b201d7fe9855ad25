#include "cli/environment.h"

#include <cstdlib>
#include <filesystem>

#include "loader/search_path.h"
#include "support/error.h"

namespace softwarp::cli {
namespace {

std::string library_folder() {
  const auto program = std::filesystem::read_symlink("/proc/self/exe");
  const auto folder = program.parent_path().parent_path() / "lib";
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

}  // namespace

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
  return settings;
}

}  // namespace softwarp::cli
