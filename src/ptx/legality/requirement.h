#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ptx/syntax/unit.h"

namespace softwarp::ptx {

// What a PTX feature requires of a unit's .target and .version.

/// The targets that have a feature.
class Targets {
 public:
  /// This one and all later ones.
  Targets(int first) : first_(first) {}
  /// Names with spaces between. "100a" is that target alone, and "100f" is every target with a
  /// suffix in that family, from sm_100 on.
  Targets(const char* specific);

  [[nodiscard]] bool include(Target target) const;
  /// "sm_80 or later"
  [[nodiscard]] std::string describe() const;

 private:
  int first_ = 0;
  std::vector<Target> specific_;
};

inline constexpr int kAnyTarget = 0;

struct Requirement {
  Targets targets;
  int version;  ///< The first that has the feature: 78 for 7.8.

  [[nodiscard]] bool is_met_by(const Unit& unit) const {
    return unit.version >= version && targets.include(unit.target);
  }
  /// Throws Error(InvalidPtx) unless it is met, and says what `feature` needs.
  void enforce(const Unit& unit, Position where, std::string_view feature) const;
};

}  // namespace softwarp::ptx
