#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "ir/builder.h"
#include "ptx/syntax/type.h"

namespace softwarp::ptx {

/// FMA contraction for f16 and bf16, as ir::contract_fma does it for f32 and f64: a mul is fused
/// with the one add or sub that uses it. The IR has no 16-bit arithmetic, so this must happen
/// during lowering. Uses are known only at the end of the function, so each candidate is emitted
/// both fused and unfused, and the unused version is removed as dead code.
class HalfFmaContraction {
 public:
  struct Product {
    Type type;
    bool flushes;
    std::vector<std::vector<ir::Term>> factors;  ///< For each element, the two operands as f32.
    std::vector<ir::Value> holders;              ///< The registers that it has passed through.
  };

  /// The product that a register holds for certain, if any.
  [[nodiscard]] const Product* find(ir::Value holder) const {
    const auto found = held_.find(holder.bits);
    return holder.is_register && found != held_.end() ? &found->second : nullptr;
  }
  void note(ir::Value holder, Product product);
  void forget(ir::Value overwritten) { held_.erase(overwritten.bits); }
  /// For places where control flow joins.
  void forget_all() { held_.clear(); }

  /// A value that is `fused` if nothing else turns out to read the product, and else `separate`.
  ir::Term choose(const Product& product, ir::Term fused, ir::Term separate);
  /// Makes those choices, once the whole function has been lowered.
  void resolve(ir::Function& function, size_t register_count) const;

 private:
  struct Choice {
    ir::Value fused;
    std::vector<ir::Value> holders;
  };

  std::unordered_map<uint64_t, Product> held_;
  std::unordered_map<uint64_t, Choice> choices_;  ///< By the register that gets the value.
};

}  // namespace softwarp::ptx
