#include "engine/jit/tier.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include <algorithm>
#include <cstring>
#include <string_view>
#include <utility>

#include "ir/analysis/range.h"
#include "support/environment.h"
#include "support/error.h"
#include "support/shuffle.h"

namespace softwarp::engine::jit {
namespace {

/// A kernel whose parameters keep changing gets this many specialised variants, and no more. Under
/// the engine "jit" each is compiled at once, so there are fewer.
constexpr size_t kMaxSpecialised = 16;
constexpr size_t kMaxSpecialisedAtOnce = 4;
/// Those after the first compete with the general variant, and must be this much hotter.
constexpr uint32_t kLaterThresholdScale = 8;

uint64_t cpu_model() {
#ifdef __x86_64__
  std::array<unsigned, 4> vendor{};
  std::array<unsigned, 4> model{};
  __get_cpuid(0, &vendor[0], &vendor[1], &vendor[2], &vendor[3]);
  __get_cpuid(1, &model[0], &model[1], &model[2], &model[3]);
  return uint64_t{vendor[1]} << 32 | model[0];
#else
  return 0;
#endif
}

/// The value of a parameter, if it is small enough to be what the analysis takes it for.
std::optional<ir::Parameter> read_parameter(const Launch& launch, const ir::ParameterUse& use) {
  if (uint64_t{use.offset} + use.bytes > launch.parameters.size()) return std::nullopt;
  uint64_t value = 0;
  std::memcpy(&value, &launch.parameters[use.offset], use.bytes);
  const int64_t number = ir::as_number(use.bytes == 8 ? ir::Type::B64 : ir::Type::B32, value);
  if (number < -use.limit || number > use.limit) return std::nullopt;
  return ir::Parameter{use.offset, use.bytes, value};
}

}  // namespace

Tier::Tier(const ir::Kernel& kernel, const interpreter::Code& code)
    : kernel_(kernel), code_(code), choice_(choose(code)) {}

Tier::Choice Tier::choose(const interpreter::Code& code) {
  const std::string_view name = env::kEngine.get();
  const bool can_compile = code.simd().vector_bits >= 256;
  if (name == "interpreter") return Choice::Interpreter;
  if (name != "jit") return can_compile ? Choice::Auto : Choice::Interpreter;
  if (!can_compile) {
    throw Error(Status::NotSupported, "the engine 'jit' needs AVX2; use --engine auto");
  }
  return Choice::Jit;
}

Options Tier::options_for(ir::Assumptions assumptions) const {
  static const uint64_t cpu = cpu_model();
  return {std::move(assumptions), static_cast<uint32_t>(code_.simd().vector_bits), cpu,
          shuffle_seed().has_value()};
}

Selection Tier::find_variants(const Grid& grid) {
  const Launch& launch = grid.launch;
  const std::scoped_lock lock(mutex_);
  if (!source_) {
    source_.emplace(kernel_);
    shaping_parameters_ = ir::find_shaping_parameters(kernel_);
  }
  const Dim3 block = launch.block;
  ir::Assumptions general{
      .block = block,
      .small_grid = uint64_t{launch.grid.x} * block.x <= ir::Assumptions::kSmallGridThreads,
      .parameter_bytes = static_cast<uint32_t>(launch.parameters.size()),
      .shared_bytes = grid.static_shared_bytes,
      .cooperative = launch.cooperative};
  ir::Assumptions specific = general;
  specific.shared_bytes = grid.shared_bytes;
  std::vector<uint64_t> key{grid.shared_bytes};
  for (const ir::ParameterUse& use : shaping_parameters_) {
    const std::optional<ir::Parameter> known = read_parameter(launch, use);
    if (known) specific.parameters.push_back(*known);
    key.push_back(known ? known->value : INT64_MAX);
  }

  Family& family = families_[{block.x, block.y, block.z, general.parameter_bytes,
                              general.small_grid ? 1U : 0U, general.cooperative ? 1U : 0U}];
  const bool is_general = specific == general;
  const size_t count = family.specialised.size();
  Selection selection;
  if (const auto found = family.specialised.find(key); found != family.specialised.end()) {
    selection.specialised = &found->second;
  } else if (!is_general &&
             count < (choice_ == Choice::Jit ? kMaxSpecialisedAtOnce : kMaxSpecialised)) {
    const uint32_t scale = count == 0 ? 1 : kLaterThresholdScale;
    selection.specialised =
        &family.specialised.try_emplace(key, *source_, options_for(specific), scale).first->second;
  }
  if (selection.specialised != nullptr && selection.specialised->entry() != nullptr)
    return selection;
  if (!family.general) family.general.emplace(*source_, options_for(general), 1);
  if (selection.specialised == nullptr || family.specialised.size() > 1 ||
      family.general->entry() != nullptr) {
    selection.general = &*family.general;
  }
  return selection;
}

Selection Tier::select(const Grid& grid) {
  if (choice_ == Choice::Interpreter || code_.instrumentation() != nullptr) return {};
  const Selection selection = find_variants(grid);
  for (Variant* variant : {selection.specialised, selection.general}) {
    if (variant == nullptr) continue;
    if (choice_ == Choice::Jit) {
      variant->compile_now();
      break;
    }
    variant->finish_interrupted();
  }
  // Under --shuffle compiled code is not timed, so this estimate is all that the general variant's
  // work counts for. It takes each instruction to run once, in a nanosecond.
  if (grid.shuffle && selection.specialised != nullptr && !selection.is_cold()) {
    selection.specialised->add_time(
        grid.launch.grid.volume() * grid.warps_per_block * code_.step_count(), false);
  }
  return selection;
}

}  // namespace softwarp::engine::jit
