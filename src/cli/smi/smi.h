#pragma once

#include <span>

namespace softwarp::cli::smi {

/// `nvidia-smi` and `softwarp smi`. `arguments` is the tail of argv, from "smi" on. Returns the
/// exit status, or throws Error for wrong usage.
int run(std::span<char*> arguments);

}  // namespace softwarp::cli::smi
