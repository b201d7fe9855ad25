#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "ir/builder.h"
#include "ptx/syntax/type.h"

namespace softwarp::ptx {

/// Fuses a product of f16 or bf16 with the one sum that it feeds, as ir::fuse_products does for f32
/// and f64. The IR has no arithmetic on halves, so this must happen while PTX is lowered. Uses are
/// known only at the function's end: a sum is emitted both ways, and the unused one is dropped.
class HalfProducts {
 public:
  struct Product {
    Type type;
    bool flushes;
    std::vector<std::vector<ir::Term>> factors;  ///< For each element, its two, as f32.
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
  /// Makes those choices.
  void settle(ir::Function& function, size_t register_count) const;

 private:
  struct Choice {
    ir::Value fused;
    std::vector<ir::Value> holders;
  };

  std::unordered_map<uint64_t, Product> held_;
  std::unordered_map<uint64_t, Choice> choices_;  ///< By the register that gets the value.
};

}  // namespace softwarp::ptx
