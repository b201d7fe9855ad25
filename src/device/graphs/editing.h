#pragma once

#include <span>

#include "device/graphs/executable.h"
#include "device/graphs/graph.h"

// The program's explicit changes to graphs, which have a few more rules than capture has.
namespace softwarp::device {

/// `adopt_child` is as for Graph::add().
Node& add_node(Graph& graph, Operation operation, std::span<const Edge> dependencies,
               bool adopt_child);
void set_operation(Node& node, Operation operation);
/// Changes the executable graph's copy of the node, and not the node itself.
void set_operation(Executable& executable, const Node& node, Operation operation);

// Edge i runs from from[i], with its edge data, to to[i]. If one is invalid, none changes.
void add_edges(Graph& graph, std::span<const Edge> from, std::span<const Edge> to);
void remove_edges(Graph& graph, std::span<const Edge> from, std::span<const Edge> to);

}  // namespace softwarp::device
