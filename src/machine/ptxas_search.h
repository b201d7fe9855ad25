#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace softwarp::machine {

/// Every ptxas of this host, in the order in which to try them: a toolkit's, which probably built
/// the program, and then those of NVIDIA's Python packages. `libraries` is Softwarp's own folder.
/// Throws Error(NotFound), with advice, if there is none.
[[nodiscard]] std::vector<std::string> find_ptxas(const std::filesystem::path& libraries);

}  // namespace softwarp::machine
