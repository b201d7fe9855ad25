#include "ptx/legality/requirement.h"

#include <fmt/core.h>

#include <algorithm>

#include "ptx/legality/pattern.h"

namespace softwarp::ptx {

Targets::Targets(const char* specific) {
  for (const std::string_view name : split_at(' ', specific)) {
    specific_.push_back(target_named(name));
  }
}

bool Targets::include(Target target) const {
  if (specific_.empty()) return target.sm >= first_;
  const int sm = target.sm == 101 ? 110 : target.sm;  // PTX 9.0 renamed it.
  return std::ranges::any_of(specific_, [&](Target listed) {
    return target.suffix >= listed.suffix && listed.ptx_runs_on(sm);
  });
}

std::string Targets::describe() const {
  if (specific_.empty()) return fmt::format("sm_{} or later", first_);
  std::string text;
  for (const Target target : specific_) {
    text += fmt::format("{}sm_{}a", text.empty() ? "" : " or ", target.sm);
    if (target.suffix == Target::Suffix::Family) text += fmt::format(" or sm_{}", target.name());
  }
  return text;
}

void Requirement::enforce(const Unit& unit, Position where, std::string_view feature) const {
  if (!targets.include(unit.target)) {
    malformed(where, fmt::format("'{}' needs .target {}, not sm_{}", feature, targets.describe(),
                                 unit.target.name()));
  }
  if (unit.version < version) {
    malformed(where, fmt::format("'{}' needs .version {}.{} or later, not {}.{}", feature,
                                 version / 10, version % 10, unit.version / 10, unit.version % 10));
  }
}

}  // namespace softwarp::ptx
