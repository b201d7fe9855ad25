#include "ir/plan/describe.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <vector>

#include "ir/print.h"

namespace softwarp::ir {
namespace {

using Scope = Shape::Scope;

/// "4*thread" or "4*lane" if the offsets grow evenly, and otherwise those of the first warp.
std::string describe_offsets(const std::vector<int64_t>& values) {
  for (const bool by_lane : {false, true}) {
    bool even = true;
    for (uint64_t thread = 0; thread < values.size(); ++thread) {
      const uint64_t index = by_lane ? thread % kWarpSize : thread;
      even = even && static_cast<uint64_t>(values[thread]) == index * values[1];
    }
    const char* name = by_lane ? "lane" : "thread";
    if (even) return values[1] == 1 ? name : fmt::format("{}*{}", values[1], name);
  }
  const size_t shown = std::min<size_t>(values.size(), kWarpSize);
  return fmt::format("{{{}{}}}", fmt::join(std::span(values).first(shown), " "),
                     shown < values.size() ? " ..." : "");
}

std::string describe_shape(const Shape& shape) {
  const Range& range = shape.range;
  std::vector<std::string> terms;
  if (shape.scope != Scope::Constant) {
    terms.emplace_back(shape.varies()                ? "varying"
                       : shape.scope == Scope::Block ? "block-uniform"
                                                     : "warp-uniform");
    const Range any = Range::any(shape.type());
    if (range.low != any.low || range.high != any.high)
      terms[0] += fmt::format(" in [{}, {}]", range.low, range.high);
  } else if (range.low != 0 || shape.offsets == nullptr) {
    terms.push_back(std::to_string(range.low));
  }
  if (shape.offsets != nullptr) terms.push_back(describe_offsets(shape.offsets->values));
  return fmt::format("{}{}", fmt::join(terms, " + "), shape.is_guessed() ? ", guessed" : "");
}

}  // namespace

std::string describe(const Plan& plan) {
  const Divergence& divergence = plan.divergence();
  size_t next_result = 0;
  const auto on_block = [&](BlockId id) -> std::string {
    const Divergence::BlockFacts& facts = divergence[id];
    next_result = 0;
    if (!facts.reached) return divergence.only_exits(id) ? "" : "unreachable";
    std::vector<std::string> notes;
    if (plan.regions().is_start(id))
      notes.push_back(fmt::format("starts region {}", plan.regions().of(id)));
    notes.push_back(facts.warp.waiting.empty() ? "converged"
                                               : fmt::format("lanes may wait at b{}",
                                                             fmt::join(facts.warp.waiting, ", b")));
    if (facts.warp.some_exited) notes.emplace_back("some may have exited");
    if (facts.threads != plan.all_threads()) {
      int count = 0;
      for (const uint32_t lanes : facts.threads) count += std::popcount(lanes);
      notes.push_back(fmt::format("{} threads at most", count));
    }
    return fmt::format("{}", fmt::join(notes, "; "));
  };
  const auto on_instruction = [&](BlockId id, const Instruction& instruction) -> std::string {
    const Divergence::BlockFacts& facts = divergence[id];
    if (!facts.reached) return "";
    if (is_terminator(instruction.op)) return facts.warp.diverges ? "diverges" : "";
    std::vector<std::string> notes;
    for (const Value result : instruction.results) {
      notes.push_back(describe_shape(facts.results[next_result++].shape));
      if (divergence.needs_storage(result.bits) && divergence.needs_masked_write(id, result.bits))
        notes.back() += ", masked write";
    }
    return fmt::format("{}", fmt::join(notes, "; "));
  };
  return to_string(plan.kernel(), {on_block, on_instruction});
}

}  // namespace softwarp::ir
