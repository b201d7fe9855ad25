#pragma once

#include <compare>
#include <string>

namespace softwarp::ptx {

/// What a piece of code was compiled for. Targets order from least to most preferred.
struct Target {
  /// None (sm_90: it and all later cards), "f" (family-specific) or "a" (architecture-specific).
  enum class Suffix : unsigned char { None, Family, Architecture };

  int sm = 0;
  Suffix suffix = Suffix::None;

  /// Whether a card of compute capability `card` accepts PTX for this target.
  [[nodiscard]] bool ptx_runs_on(int card) const {
    return suffix == Suffix::None ? sm <= card : machine_code_runs_on(card);
  }

  [[nodiscard]] bool machine_code_runs_on(int card) const {
    return suffix == Suffix::Architecture ? sm == card : sm / 10 == card / 10 && sm <= card;
  }

  /// "90a".
  [[nodiscard]] std::string name() const {
    if (suffix == Suffix::None) return std::to_string(sm);
    return std::to_string(sm) + (suffix == Suffix::Family ? 'f' : 'a');
  }

  auto operator<=>(const Target&) const = default;
};

}  // namespace softwarp::ptx
