#include "ptx/lower/special_registers.h"

#include <fmt/core.h>

#include <array>
#include <string_view>
#include <utility>

namespace softwarp::ptx {
namespace {

using ir::Op;
using ir::SpecialRegister;
using ir::Term;
using Entry = std::pair<std::string_view, SpecialRegister>;

constexpr auto kVectors = std::to_array<Entry>({
    {"%tid", SpecialRegister::ThreadX},
    {"%ntid", SpecialRegister::BlockSizeX},
    {"%ctaid", SpecialRegister::BlockX},
    {"%nctaid", SpecialRegister::GridSizeX},
});

// Reading a 64-bit one as 32 bits gives its low word.
constexpr auto kScalars = std::to_array<Entry>({
    {"%laneid", SpecialRegister::Lane},
    {"%warpid", SpecialRegister::Warp},
    {"%smid", SpecialRegister::Multiprocessor},
    {"%nsmid", SpecialRegister::MultiprocessorCount},
    {"%gridid", SpecialRegister::GridId},
    {"%clock", SpecialRegister::Clock},
    {"%clock64", SpecialRegister::Clock},
    {"%globaltimer", SpecialRegister::GlobalTimer},
    {"%globaltimer_lo", SpecialRegister::GlobalTimer},
    {"%dynamic_smem_size", SpecialRegister::DynamicSharedBytes},
    {"%total_smem_size", SpecialRegister::TotalSharedBytes},
    {"%envreg2", SpecialRegister::GridWorkspace},  // See cooperative_groups' driver_abi.h.
});

constexpr auto kHighWords = std::to_array<Entry>({
    {"%clock_hi", SpecialRegister::Clock},
    {"%globaltimer_hi", SpecialRegister::GlobalTimer},
    {"%envreg1", SpecialRegister::GridWorkspace},
});

constexpr auto kConstants = std::to_array<std::pair<std::string_view, uint32_t>>({
    {"%nwarpid", 64},            // An upper bound on %warpid, which here counts within the block.
    {"%current_graph_exec", 0},  // Nonzero only in graphs launched from the device.
    {"%reserved_smem_offset_begin", 0},
    {"%reserved_smem_offset_0", 0},
    {"%reserved_smem_offset_1", 0},
    {"%reserved_smem_offset_end", ir::kReservedSharedBytes},
    {"%reserved_smem_offset_cap", ir::kReservedSharedBytes},
});

std::optional<Term> read_lane_mask(ir::Builder& builder, std::string_view relation) {
  const Term own = builder.word(1) << builder.special(SpecialRegister::Lane);
  if (relation == "eq") return own;
  if (relation == "lt") return own - 1;
  if (relation == "ge") return -own;
  if (relation == "le") return own + own - 1;
  if (relation == "gt") return -(own + own);
  return std::nullopt;
}

}  // namespace

std::optional<Term> read_special_register(ir::Builder& builder, const Operand& name) {
  for (const auto& [text, x] : kVectors) {
    const size_t axis = std::string_view("xyzw").find(name.suffix);
    if (name.name != text || name.suffix.size() != 1 || axis == std::string_view::npos) continue;
    if (axis == 3) return builder.word(0);
    return builder.special(static_cast<SpecialRegister>(static_cast<size_t>(x) + axis));
  }
  for (const auto& [text, which] : kScalars) {
    if (name.name == text) return builder.special(which);
  }
  for (const auto& [text, which] : kHighWords) {
    if (name.name == text) return apply(Op::HighWord, builder.special(which));
  }
  for (const auto& [text, value] : kConstants) {
    if (name.name == text) return builder.word(value);
  }
  if (name.name.starts_with("%lanemask_")) return read_lane_mask(builder, name.name.substr(10));
  // The other driver-defined registers carry nothing, and performance counters are never enabled.
  const bool counter = name.name.starts_with("%pm") && name.name.find_first_of("01234567") == 3;
  if (name.name.starts_with("%envreg") || counter) return builder.word(0);
  if (name.name.find("cluster") != std::string_view::npos || name.name == "%aggr_smem_size") {
    unsupported(name.position, fmt::format("register '{}'", name.name));
  }
  return std::nullopt;
}

}  // namespace softwarp::ptx
