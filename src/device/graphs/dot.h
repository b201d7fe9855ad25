#pragma once

#include <string>

#include "device/graphs/graph.h"

namespace softwarp::device {

/// The graph and its children in Graphviz's DOT language. `detailed` adds shapes and addresses.
[[nodiscard]] std::string to_dot(const Graph& graph, bool detailed);

}  // namespace softwarp::device
