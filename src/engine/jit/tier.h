#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "engine/interpreter/code.h"
#include "engine/jit/variant.h"
#include "engine/launch/grid.h"
#include "ir/analysis/parameters.h"

namespace softwarp::engine::jit {

/// The variants that can run one launch. Both are null if it is for the interpreter alone.
struct Selection {
  /// For the launch's own pitches, and the like.
  Variant* specialised = nullptr;
  /// For any parameters. Null unless the kernel has been launched with others too, or has such code
  /// in the cache.
  Variant* general = nullptr;

  /// Whether there is no code, and more work may yet bring some.
  [[nodiscard]] bool is_cold() const {
    const auto is_hot = [](const Variant* each) { return each != nullptr && each->is_settled(); };
    return (specialised != nullptr || general != nullptr) && !is_hot(specialised) &&
           !is_hot(general);
  }
};

/// Tiered compilation of one kernel: keeps its variants, and chooses among them and the interpreter
/// as SOFTWARP_ENGINE says.
class Tier {
 public:
  /// Throws Error(NotSupported) if SOFTWARP_ENGINE is "jit" and the CPU lacks AVX2.
  Tier(const ir::Kernel& kernel, const interpreter::Code& code);

  Selection select(const Grid& grid);

 private:
  enum class Choice : uint8_t { Auto, Interpreter, Jit };
  static Choice choose(const interpreter::Code& code);

  /// The variants for one block shape.
  struct Family {
    std::optional<Variant> general;
    /// By the size of dynamic shared memory and the parameters' values.
    std::map<std::vector<uint64_t>, Variant> specialised;
  };
  Selection find_variants(const Grid& grid);
  [[nodiscard]] Options options_for(ir::Assumptions assumptions) const;

  const ir::Kernel& kernel_;
  const interpreter::Code& code_;
  const Choice choice_;
  std::mutex mutex_;
  std::optional<Source> source_;
  std::vector<ir::ParameterUse> shaping_parameters_;
  std::map<std::array<uint64_t, 6>, Family> families_;
};

}  // namespace softwarp::engine::jit
