#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "engine/interpreter/check/findings.h"
#include "engine/interpreter/warp_access.h"

namespace softwarp::engine::interpreter {

/// Follows values that a block has loaded from uninitialised memory, and reports one when it
/// decides a branch or an address, or is stored in global memory. Reading one is no error by
/// itself: right kernels load padding and then discard it.
///
/// A warp that holds no such value runs at full speed.
class UndefinedValues {
 public:
  UndefinedValues(const BlockState& block, Findings& findings);
  void start();

  /// Before a load from the block's shared memory. Only `access.lanes` are looked at.
  void load_shared(const WarpAccess<uint32_t>& access, const UndefinedValues& owner);
  void store_shared(const WarpAccess<uint32_t>& access, UndefinedValues& owner) const;
  /// For asynchronous writes.
  void define_shared(uint32_t address, uint32_t bytes);
  void access_local(const WarpAccess<uint32_t>& access);
  /// A local variable's life begins.
  void undefine_local(const Warp& warp, const uint32_t* addresses, uint32_t bytes);
  /// Before a load by which `lane` reads a tensor's unwritten bytes.
  void load_global(const WarpAccess<uint64_t>& access, uint32_t lane);
  /// Before a store or an atomic in global memory.
  void store_global(const WarpAccess<uint64_t>& access);

  /// Continues the warp from `step`, one instruction at a time, for as long as it holds undefined
  /// values. Returns the step at which it no longer does, or null if it has stopped.
  const Step* follow(const Step* step, Warp& warp) {
    return warps_[warp.index].count == 0 || is_following_ ? step : run_slowly(step, warp);
  }

 private:
  /// A load of uninitialised memory.
  struct Origin {
    const Step* step = nullptr;
    ir::Space space = ir::Space::Global;
    uint64_t address = 0;
  };
  struct Register {
    Mask undefined = 0;
    Origin origin;
  };
  struct WarpValues {
    std::vector<Register> registers;
    size_t count = 0;               ///< Of those with undefined lanes.
    std::vector<Mask> local_words;  ///< The lanes that have written each.
  };

  const Step* run_slowly(const Step* step, Warp& warp);
  void propagate(const Step* step, const Warp& warp);
  [[nodiscard]] Register value_of(const Warp& warp, ir::Value value) const;
  void assign(const Warp& warp, ir::Value result, Mask lanes, const Register& value);
  void report(const Step* use, const Warp& warp, const Register& value, const char* how);
  /// The lanes in which element `index` of a store is undefined.
  [[nodiscard]] Mask undefined_lanes(const AccessInfo& store, size_t index) const;

  const BlockState& block_;
  Findings& findings_;
  const uint32_t cell_shift_;
  std::vector<uint8_t> defined_cells_;  ///< Of shared memory.
  size_t defined_up_to_ = 0;            ///< Cells before this need no look, red zones aside.
  std::vector<WarpValues> warps_;
  bool is_following_ = false;
};

}  // namespace softwarp::engine::interpreter
