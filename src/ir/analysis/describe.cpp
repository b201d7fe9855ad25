#include "ir/analysis/describe.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <vector>

#include "ir/analysis/divergence.h"
#include "ir/analysis/serial_loops.h"
#include "ir/print.h"

namespace softwarp::ir {
namespace {

/// "4*lane" if the offsets grow evenly along each row, and otherwise all 32 of them.
std::string describe_offsets(const AffineForm& form, uint32_t row_lanes) {
  const uint32_t length = form.per_row ? row_lanes : kWarpSize;
  const auto stride = static_cast<int32_t>(form.offsets[1]);
  std::vector<int32_t> offsets;
  bool even = true;
  for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
    offsets.push_back(static_cast<int32_t>(form.offsets[lane]));
    even = even && form.offsets[lane] == lane % length * form.offsets[1];
  }
  if (!even) return fmt::format("{{{}}}", fmt::join(offsets, " "));
  const std::string lane = form.per_row ? fmt::format("(lane%{})", length) : "lane";
  return stride == 1 ? lane : fmt::format("{}*{}", stride, lane);
}

std::string describe_form(const AffineForm& form, uint32_t row_lanes) {
  if (const auto constant = form.constant()) return std::to_string(*constant);
  std::string text = "varying";
  if (!form.varies) {
    // The base, with its known low bits: "32n", or "32n + 4".
    const char* unknown = form.per_row ? "n[row]" : "n";
    std::vector<std::string> terms;
    if (form.known_bits == 0) {
      terms.emplace_back(form.is_uniform() ? "uniform" : unknown);
    } else if (form.known_bits < 32) {
      terms.push_back(fmt::format("{}{}", 1U << form.known_bits, unknown));
    }
    if (form.residue != 0) terms.push_back(std::to_string(form.residue));
    if (form.offsets != AffineForm().offsets) terms.push_back(describe_offsets(form, row_lanes));
    text = terms.empty() ? "0" : fmt::format("{}", fmt::join(terms, " + "));
  }
  const AffineForm any;
  if (form.low != any.low || form.high != any.high) {
    text += fmt::format(" in [{}, {}]", form.low, form.high);
  }
  return text;
}

std::string describe_shape(const Shape& shape, uint32_t row_lanes) {
  if (shape.type == Type::Pred) return shape.is_uniform() ? "uniform" : "varying";
  if (shape.type == Type::B32) return describe_form(shape.word, row_lanes);
  if (shape.wide.varies) return "varying";
  const char* base = shape.wide.per_row ? "base[row]" : "base";
  if (shape.wide.scale == 0) return shape.wide.per_row ? base : "uniform";
  return fmt::format("{} + {}*{}({})", base, shape.wide.scale,
                     shape.wide.is_signed ? "sext" : "zext", describe_form(shape.word, row_lanes));
}

}  // namespace

std::string describe_analyses(const Kernel& kernel, Dim3 block) {
  const ShapeRules rules(block);
  const Divergence divergence(kernel, rules);
  const std::vector<SerialLoop> loops = find_serial_loops(kernel, divergence);

  const auto on_block = [&](BlockId id) -> std::string {
    const Divergence::BlockFacts& facts = divergence[id];
    if (divergence.only_exits(id)) return "";
    if (!facts.reached) return "unreachable";
    std::string note = facts.waiting.empty()
                           ? "converged"
                           : fmt::format("lanes may wait at b{}", fmt::join(facts.waiting, ", b"));
    if (facts.some_exited) note += "; some may have exited";
    for (const SerialLoop& loop : loops) {
      if (id >= loop.first && id <= loop.last) note += "; runs lane by lane";
    }
    return note;
  };
  const auto on_instruction = [&](BlockId id, const Instruction& instruction) -> std::string {
    if (is_terminator(instruction.op)) return divergence[id].diverges ? "diverges" : "";
    std::vector<std::string> notes;
    for (const Value result : instruction.results) {
      notes.push_back(describe_shape(divergence.shape(result.bits), rules.row_lanes()));
      if (divergence.needs_masked_write(id, result.bits)) notes.back() += ", masked write";
    }
    return fmt::format("{}", fmt::join(notes, "; "));
  };
  return to_string(kernel, {on_block, on_instruction});
}

}  // namespace softwarp::ir
