#pragma once

#include <compare>
#include <string>

namespace softwarp::ptx {

/// What a piece of code was compiled for. Targets order from least to most preferred.
struct Target {
  /// The suffix of the target's name: none, "f" or "a".
  enum class Reach : unsigned char { Later, Family, Exact };

  int sm = 0;
  Reach reach = Reach::Later;

  /// Whether a card of compute capability `card` accepts PTX for this target.
  [[nodiscard]] bool ptx_runs_on(int card) const {
    return reach == Reach::Later ? sm <= card : machine_code_runs_on(card);
  }

  [[nodiscard]] bool machine_code_runs_on(int card) const {
    return reach == Reach::Exact ? sm == card : sm / 10 == card / 10 && sm <= card;
  }

  /// "90a".
  [[nodiscard]] std::string name() const {
    if (reach == Reach::Later) return std::to_string(sm);
    return std::to_string(sm) + (reach == Reach::Family ? 'f' : 'a');
  }

  auto operator<=>(const Target&) const = default;
};

}  // namespace softwarp::ptx
