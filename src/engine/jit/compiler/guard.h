#pragma once

#include <array>
#include <functional>
#include <map>
#include <tuple>
#include <vector>

#include "engine/jit/compiler/context.h"

namespace softwarp::engine::jit {

/// Collects what a region's interior version assumes, as one test in the preheader.
///
/// A small block has little work to spread that test over. So scalars are kept as a root plus a
/// constant, equal roots are one value, and all conditions on one root merge into one interval: the
/// nine loads of a stencil have one bounds check.
class Guard {
 public:
  explicit Guard(Context& context) : c_(context) {}

  struct Sum {
    Value* root;  ///< Zero, if the value is a constant.
    int64_t offset;
  };
  static Sum split(Value* value);

  /// A lane operation on scalars that are in the preheader.
  Value* compute(const ir::Instruction& instruction, const Values& operands);
  /// `factor` times an extended index. Assumes that the index does not wrap around when any offset
  /// in `lanes` is added.
  Value* extend(Value* index, ir::Extent lanes, bool is_signed, int64_t factor);

  // A condition need hold only if the current basic block is reached.

  void assume(llvm::function_ref<Value*()> condition);
  using Kind = std::array<uint32_t, 4>;
  /// Assumes what `condition` says of an extent. It is asked once for each root and kind, about all
  /// of their extents together.
  void assume_within(Value* root, const Kind& kind, ir::Extent extent,
                     std::function<Value*(ir::Extent)> condition);
  /// What `emit` gives in the preheader, once for each condition that assume_within() has kept.
  Value* once_for(Value* root, const Kind& kind, llvm::function_ref<Value*()> emit);

  /// Emits the test.
  Value* finish();

 private:
  struct Interval {
    Value* reached;
    ir::Extent extent;
    std::function<Value*(ir::Extent)> condition;
    Value* derived = nullptr;  ///< By once_for().
  };

  /// What `emit` gives in the preheader, once for each key.
  Value* memoised(std::array<uint64_t, 4> key, llvm::function_ref<Value*()> emit);
  Value* join(Sum sum);
  Sum add(Sum a, Sum b);
  Sum scale(Sum a, uint64_t factor);

  Context& c_;
  std::map<std::array<uint64_t, 4>, Value*> values_;
  std::vector<Interval> intervals_;
  std::map<std::tuple<Value*, Value*, Kind>, size_t> interval_of_;
  Values conditions_;
};

}  // namespace softwarp::engine::jit
