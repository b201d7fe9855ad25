#include "machine/ptxas_search.h"

#include <unistd.h>

#include <algorithm>
#include <string_view>

#include "support/environment.h"
#include "support/error.h"
#include "support/text.h"

namespace softwarp::machine {
namespace {

namespace fs = std::filesystem;

bool is_program(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
}

/// Adds the folders in which the wheels nvidia-cuda-nvcc and nvidia-cuda-nvcc-cu12 put ptxas, for
/// the Python environment with this `lib` folder. Only the second supports cards before Turing.
void add_packages(const fs::path& lib, std::vector<fs::path>& folders) {
  std::error_code ignored;
  for (const fs::directory_entry& python : fs::directory_iterator(lib, ignored)) {
    if (!python.path().filename().string().starts_with("python3")) continue;
    for (const char* site : {"site-packages", "dist-packages"}) {
      folders.push_back(python.path() / site / "nvidia/cu13/bin");
      folders.push_back(python.path() / site / "nvidia/cuda_nvcc/bin");
    }
  }
}

std::vector<fs::path> folders_to_search(const fs::path& libraries) {
  std::vector<fs::path> folders;
  for (const env::Variable& root : {env::kCudaHome, env::kCudaPath}) {
    if (!root.text().empty()) folders.push_back(fs::path(root.text()) / "bin");
  }
  std::vector<fs::path> path;
  for (const std::string_view entry : split(env::kPath.text(), ':')) {
    if (entry.starts_with('/')) path.emplace_back(entry);
  }
  folders.insert(folders.end(), path.begin(), path.end());
  folders.emplace_back("/usr/local/cuda/bin");
  // An installation is in lib/softwarp, and a build has its SDK beside lib.
  add_packages(libraries / "..", folders);
  folders.push_back(libraries / "../sdk/cuda13/bin");
  folders.push_back(libraries / "../sdk/cuda12/bin");
  for (const fs::path& entry : path) {
    std::error_code ignored;
    if (fs::exists(entry / "python3", ignored)) add_packages(entry / "../lib", folders);
  }
  return folders;
}

}  // namespace

std::vector<std::string> find_ptxas(const fs::path& libraries) {
  if (const std::string_view chosen = env::kPtxas.text(); !chosen.empty()) {
    if (is_program(chosen)) return {fs::absolute(chosen)};
    throw Error(Status::NotFound, "SOFTWARP_PTXAS is '{}', which is not a program", chosen);
  }
  std::vector<std::string> programs;
  for (const fs::path& folder : folders_to_search(libraries)) {
    if (!is_program(folder / "ptxas")) continue;
    const std::string program = fs::canonical(folder / "ptxas");
    if (std::ranges::count(programs, program) == 0) programs.push_back(program);
  }
  if (programs.empty()) {
    throw Error(Status::NotFound,
                "no ptxas was found; run `pip install nvidia-cuda-nvcc`, or set SOFTWARP_PTXAS");
  }
  return programs;
}

}  // namespace softwarp::machine
