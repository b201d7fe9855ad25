#pragma once

namespace softwarp::device {

/// Whether the run has --check. Allocations then get red zones, and freed addresses are
/// quarantined, so that a stray access cannot land in another allocation.
[[nodiscard]] bool checked_run();

}  // namespace softwarp::device
