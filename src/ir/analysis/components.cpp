#include "ir/analysis/components.h"

#include <algorithm>
#include <limits>

namespace softwarp::ir {

// Tarjan's algorithm, with an explicit stack, since a program's graph can be arbitrarily deep.
std::vector<std::vector<uint32_t>> strong_components(const Graph& graph, uint32_t root) {
  constexpr uint32_t kUnseen = 0;
  constexpr uint32_t kDone = std::numeric_limits<uint32_t>::max();
  struct Visit {
    uint32_t node;
    uint32_t depth;  ///< One-based position in `open`.
    size_t edges_left;
  };

  std::vector<uint32_t> low(graph.size(), kUnseen);
  std::vector<uint32_t> open;
  std::vector<Visit> path;
  std::vector<std::vector<uint32_t>> components;

  const auto enter = [&](uint32_t node) {
    open.push_back(node);
    low[node] = static_cast<uint32_t>(open.size());
    path.push_back({node, low[node], graph[node].size()});
  };

  enter(root);
  while (!path.empty()) {
    Visit& visit = path.back();
    if (visit.edges_left != 0) {
      const uint32_t next = graph[visit.node][visit.edges_left - 1];
      if (low[next] == kUnseen) {
        enter(next);
      } else {
        low[visit.node] = std::min(low[visit.node], low[next]);
        --visit.edges_left;
      }
      continue;
    }
    if (low[visit.node] == visit.depth) {
      components.emplace_back(open.begin() + visit.depth - 1, open.end());
      open.resize(visit.depth - 1);
      for (const uint32_t member : components.back()) low[member] = kDone;
    }
    path.pop_back();
  }
  std::ranges::reverse(components);
  return components;
}

bool is_cyclic(const Graph& graph, const std::vector<uint32_t>& component) {
  return component.size() > 1 || std::ranges::count(graph[component[0]], component[0]) != 0;
}

}  // namespace softwarp::ir
