#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "engine/interpreter/code.h"

namespace softwarp::engine::interpreter {

/// A set of KernelFacts::pointer_offsets, and kAnyOrigin.
using Origins = uint64_t;
/// The address may come from memory, or from a variable.
inline constexpr Origins kAnyOrigin = Origins{1} << 63;

/// What the checker knows of a kernel before it runs.
class KernelFacts {
 public:
  struct StepFacts {
    const std::string* source = nullptr;  ///< Of an instruction that may access global memory.
    Origins origins = kAnyOrigin;         ///< The parameters that its address may derive from.
    bool is_strong = false;
    bool acquires = false;  ///< Whether it is a strong read whose value is used.
  };

  KernelFacts(const ir::Kernel& kernel, const Code& code);

  [[nodiscard]] const StepFacts& at(const Step* step) const { return steps_[step - first_]; }

  /// Where the parameters that may be pointers lie.
  std::vector<uint32_t> pointer_offsets;
  Origins written = 0;           ///< Those of all stores and atomics to global memory.
  bool releases = false;         ///< It has a fence, or an access with release semantics.
  bool may_signal_host = false;  ///< By a volatile store, or an access of the system's scope.
  bool acquires = false;         ///< Some step does.
  bool is_asynchronous =
      false;  ///< It has accesses that end after their instruction, or mbarriers.
  bool has_other_effects = false;  ///< Than stores and atomics: it prints, or writes a surface.
  /// The width of a shadow cell: that of the narrowest access, up to a word.
  uint32_t shared_cell_bytes = 4;
  uint32_t global_cell_bytes = 4;

 private:
  const Step* first_;
  std::vector<StepFacts> steps_;
};

/// How many bytes a load, a store or an atomic moves for each lane.
inline uint32_t access_bytes(const ir::Instruction& access) {
  const size_t count =
      access.op == ir::Op::Store ? access.operands.size() - 1 : access.results.size();
  return static_cast<uint32_t>(access.element_bytes * count);
}

}  // namespace softwarp::engine::interpreter
