#include "device/graphs/capture.h"

#include <utility>
#include <vector>

#include "device/base/handle_table.h"

namespace softwarp::device {
namespace {

std::vector<Edge> live_edges(const Frontier& frontier) {
  std::vector<Edge> edges;
  for (size_t i = 0; i < frontier.nodes.size(); ++i) {
    if (const auto node = handles<Node>().find(frontier.nodes[i])) {
      edges.push_back({node.get(), frontier.data[i]});
    }
  }
  return edges;
}

class GraphTarget final : public CaptureTarget {
 public:
  explicit GraphTarget(std::shared_ptr<Graph> graph)
      : owned_(!graph), graph_(graph ? std::move(graph) : Graph::create()) {}
  ~GraphTarget() override {
    if (owned_) graph_->destroy();
  }

  void commit() override { owned_ = false; }

  [[nodiscard]] CUgraph handle() const override { return graph_->handle(); }

  [[nodiscard]] bool contains(CUgraphNode handle) const override {
    const auto node = handles<Node>().find(handle);
    return node && node->graph == graph_.get();
  }

  [[nodiscard]] std::unordered_set<CUgraphNode> ancestors(const Frontier& frontier) const override {
    std::unordered_set<CUgraphNode> visited;
    std::vector<Edge> worklist = live_edges(frontier);
    while (!worklist.empty()) {
      const Node* node = worklist.back().node;
      worklist.pop_back();
      if (!visited.insert(node->handle).second) continue;
      worklist.insert(worklist.end(), node->dependencies.begin(), node->dependencies.end());
    }
    return visited;
  }

  CUgraphNode add(CapturedAction action, const Frontier& dependencies,
                  Attributes attributes) override {
    Operation operation{std::visit([](auto& each) { return Action(std::move(each)); }, action)};
    Node& node = graph_->add(std::move(operation), live_edges(dependencies));
    node.attributes = std::move(attributes);
    return node.handle;
  }

  void rank_as_exits(const Frontier& frontier) override {
    for (const Edge& edge : live_edges(frontier)) graph_->rank_last(*edge.node);
  }

 private:
  bool owned_;
  std::shared_ptr<Graph> graph_;
};

}  // namespace

std::unique_ptr<CaptureTarget> make_capture_target(std::shared_ptr<Graph> graph) {
  return std::make_unique<GraphTarget>(std::move(graph));
}

Frontier to_frontier(std::span<const Edge> dependencies) {
  Frontier frontier;
  for (const Edge& edge : dependencies) frontier.add(edge.node->handle, edge.data);
  return frontier;
}

}  // namespace softwarp::device
