#pragma once

#include <memory>
#include <span>

#include "device/graphs/graph.h"
#include "device/streams/capture_target.h"

// A Graph as the target of a stream capture (streams/capture.h).
namespace softwarp::device {

/// Captures into `graph`, or into a new graph if it is null.
[[nodiscard]] std::unique_ptr<CaptureTarget> make_capture_target(std::shared_ptr<Graph> graph);

[[nodiscard]] Frontier to_frontier(std::span<const Edge> dependencies);

}  // namespace softwarp::device
