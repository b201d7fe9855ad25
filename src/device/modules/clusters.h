#pragma once

#include <cstdint>
#include <optional>

#include "support/dim3.h"

// The rules for a launch's thread block clusters.
namespace softwarp::device {

class Function;

/// The shape that the kernel's source or attributes demand, if any.
[[nodiscard]] std::optional<Dim3> required_cluster(Function& function);
/// The most blocks that one of its clusters may have.
[[nodiscard]] uint32_t largest_cluster(Function& function);
/// The shape for a launch that names `wanted` or none. Throws Error(InvalidClusterSize).
[[nodiscard]] Dim3 choose_cluster(Function& function, std::optional<Dim3> wanted, Dim3 grid);

}  // namespace softwarp::device
