#pragma once

#include <cstdint>
#include <vector>

namespace softwarp::ir {

/// The successors of each node.
using Graph = std::vector<std::vector<uint32_t>>;

/// The strongly connected components among the nodes reachable from `root`, each before those it
/// leads to. A component starts with the node by which it was first entered. Where the edges leave
/// a choice, earlier successors come first.
std::vector<std::vector<uint32_t>> strong_components(const Graph& graph, uint32_t root);

/// Whether a component contains a cycle: it has several nodes, or one with an edge to itself.
bool is_cyclic(const Graph& graph, const std::vector<uint32_t>& component);

}  // namespace softwarp::ir
