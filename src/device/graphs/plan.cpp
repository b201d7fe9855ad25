#include "device/graphs/plan.h"

#include <algorithm>
#include <functional>
#include <queue>
#include <unordered_map>

#include "device/memory/process_memory.h"
#include "device/modules/function.h"
#include "device/process.h"

namespace softwarp::device {
namespace {

/// The device that holds the address, or -1 for the host.
int location(uint64_t address) {
  const auto allocation = Process::get().memory().space().find(address);
  return allocation && !allocation->on_host() ? allocation->device : -1;
}

bool moved(const Placement& old, const Placement& next) {
  // Memory that has been freed since can no longer be told from the host's.
  const AddressSpace& space = Process::get().memory().space();
  if (space.reserves(old.address, 1) && !space.find(old.address)) return false;
  return location(old.address) != location(next.address);
}

bool is_flat(const Extent& extent) { return extent.height == 1 && extent.depth == 1; }

bool reshaped(const Extent& old, const Extent& next) {
  return old != next && !(is_flat(old) && is_flat(next));
}

}  // namespace

Plan::Plan(const Graph& graph) {
  const auto& nodes = graph.nodes();
  std::unordered_map<const Node*, size_t> index;
  for (size_t i = 0; i < nodes.size(); ++i) index[nodes[i].get()] = i;
  for (const auto& [object, reference] : graph.references) holds.push_back(reference.hold);

  // Of the nodes that are ready, the oldest runs first: a captured graph keeps the program's order.
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  std::vector<size_t> waiting;
  for (const auto& node : nodes) {
    if (node->dependencies.empty()) ready.push(steps.size());
    waiting.push_back(node->dependencies.size());
    Step& step = steps.emplace_back();
    step.origin = node->handle;
    step.operation.action = node->operation.action;
    for (const Edge& edge : node->dependencies) step.dependencies.push_back(index.at(edge.node));
    if (const auto* child = node->operation.get<ChildGraph>()) {
      const Plan& inner = step.child.emplace_back(*child->graph);
      holds.insert(holds.end(), inner.holds.begin(), inner.holds.end());
    }
  }
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (const Edge& edge : nodes[order.back()]->dependents) {
      if (const size_t next = index.at(edge.node); --waiting[next] == 0) ready.push(next);
    }
  }
  if (order.size() != steps.size()) throw Error(Status::InvalidValue, "the graph has a cycle");
}

Plan::Step* Plan::find(CUgraphNode origin) {
  // Steps are in the order of their nodes' creation, and handles only ever rise.
  const auto found = std::ranges::lower_bound(steps, origin, {}, &Step::origin);
  if (found != steps.end() && found->origin == origin) return &*found;
  for (Step& step : steps) {
    if (step.child.empty()) continue;
    if (Step* inner = step.child.front().find(origin)) return inner;
  }
  return nullptr;
}

std::optional<Mismatch> Plan::compare(const Plan& other) const {
  constexpr auto kTopology = CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
  if (steps.size() != other.steps.size()) return Mismatch{kTopology};
  for (size_t i = 0; i < steps.size(); ++i) {
    const Step& old = steps[i];
    const Step& next = other.steps[i];
    if (old.dependencies.size() != next.dependencies.size()) {
      return Mismatch{kTopology, next.origin};
    }
    for (size_t j = 0; j < old.dependencies.size(); ++j) {
      if (old.dependencies[j] != next.dependencies[j]) {
        return Mismatch{kTopology, next.origin, other.steps[next.dependencies[j]].origin};
      }
    }
    if (const auto result = forbids_update(old.operation, next.operation)) {
      return Mismatch{*result, next.origin};
    }
    if (old.child.empty()) continue;
    if (const auto inner = old.child.front().compare(next.child.front())) return inner;
  }
  return std::nullopt;
}

void Plan::update(const Plan& other) {
  for (size_t i = 0; i < steps.size(); ++i) {
    steps[i].operation = other.steps[i].operation;
    if (!steps[i].child.empty()) steps[i].child.front().update(other.steps[i].child.front());
  }
  holds = other.holds;
}

std::optional<CUgraphExecUpdateResult> forbids_update(const Operation& old, const Operation& next) {
  if (old.type() != next.type()) return CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED;
  if (const auto *from = old.get<KernelLaunch>(), *to = next.get<KernelLaunch>();
      from != nullptr && to != nullptr) {
    if (&from->function->context() != &to->function->context()) {
      return CU_GRAPH_EXEC_UPDATE_ERROR_UNSUPPORTED_FUNCTION_CHANGE;
    }
    if (from->launch.cooperative != to->launch.cooperative) {
      return CU_GRAPH_EXEC_UPDATE_ERROR_ATTRIBUTES_CHANGED;
    }
  }
  if (const auto *from = old.get<Copy>(), *to = next.get<Copy>(); from != nullptr) {
    if (reshaped(from->extent, to->extent) || moved(from->source, to->source) ||
        moved(from->destination, to->destination)) {
      return CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED;
    }
  }
  if (const auto *from = old.get<Fill>(), *to = next.get<Fill>(); from != nullptr) {
    if (reshaped(from->extent, to->extent) || moved(from->destination, to->destination)) {
      return CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED;
    }
  }
  return std::nullopt;
}

}  // namespace softwarp::device
