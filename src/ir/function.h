#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "ir/address.h"
#include "ir/opcode.h"
#include "ir/value.h"
#include "numerics/rounding.h"

namespace softwarp::ir {

// Instructions, basic blocks and functions. opcode.h says which fields each operation uses.

using numerics::Rounding;

/// The x, y and z components of one register are consecutive.
enum class SpecialRegister : uint8_t {
  ThreadX,
  ThreadY,
  ThreadZ,
  BlockSizeX,
  BlockSizeY,
  BlockSizeZ,
  BlockX,
  BlockY,
  BlockZ,
  GridSizeX,
  GridSizeY,
  GridSizeZ,
  Lane,
  Warp,
  Multiprocessor,
  MultiprocessorCount,
  DynamicSharedBase,
  DynamicSharedBytes,
  TotalSharedBytes,
  IsExplicitCluster,  ///< 0 or 1.
  // These have 64 bits.
  GridId,
  GridWorkspace,  ///< Zero unless the launch is cooperative.
  Clock,
  GlobalTimer,
};

constexpr Type type_of(SpecialRegister which) {
  return which >= SpecialRegister::GridId ? Type::B64 : Type::B32;
}

/// An access's or a fence's semantics (PTX ISA, "Memory Consistency Model"). Only the checker tells
/// them apart: the host orders at least as much.
enum class MemoryOrder : uint8_t {
  Weak,
  Legacy,  ///< Volatile, or an atomic that names no order, as in code from before that model.
  Relaxed,
  Acquire,
  Release,
  AcquireRelease,
  Mbarrier,    ///< An operation on an mbarrier, other than its initialisation.
  AsyncProxy,  ///< fence.proxy.async
};

/// The threads that an ordered access or a fence is for.
enum class MemoryScope : uint8_t { Block, Cluster, Device, System };

struct Instruction {
  Op op = Op::Exit;
  std::vector<Value> operands{};
  std::vector<Value> results{};
  int64_t immediate = 0;
  Rounding rounding = Rounding::NearestEven;
  bool flush = false;    ///< .ftz: subnormal f32 operands and results become zero.
  bool fusible = false;  ///< A FloatMul, FloatAdd or FloatSub that may become part of an Fma.
  Space space = Space::Generic;
  uint8_t element_bytes = 0;
  bool ordered = false;  ///< Volatile, or with a memory order: threads communicate by it.
  MemoryOrder order = MemoryOrder::Weak;
  MemoryScope scope = MemoryScope::Device;
  Op combine = Op::Add;  ///< The lane operation of an atomic or a reduction.
  /// For late results: from 0 to 63. Instructions that share a result have the same.
  uint8_t register_set = 0;
  uint32_t line = 0;             ///< In the PTX.
  uint32_t source_location = 0;  ///< An index into Kernel::origins.
  /// In the compiler's copy of a kernel, the original's index, counted through all its blocks.
  uint32_t step = 0;
};

/// Whether it is __syncthreads() or one of its voting forms: barrier 0, without a thread count.
inline bool is_syncthreads(const Instruction& instruction) {
  constexpr Value kZero = Value::constant(Type::B32, 0);
  return instruction.op == Op::BarrierSync && instruction.operands[0] == kZero &&
         instruction.operands[1] == kZero;
}

/// Whether compiled code lets other warps run while this one waits at it. It leaves a named barrier
/// that counts votes to the interpreter.
inline bool is_resumable_wait(const Instruction& instruction) {
  const Op op = instruction.op;
  return may_yield(op) || op == Op::BarrierArrive ||
         (op == Op::BarrierSync && !is_syncthreads(instruction) && instruction.results.empty());
}

using BlockId = uint32_t;

/// A basic block. Its last instruction, and no other, is a terminator.
struct Block {
  std::vector<Instruction> instructions;
  std::vector<BlockId> successors;
  /// For Dispatch, the value that leads to each successor. For Call, the addresses of the functions
  /// that it may reach.
  std::vector<uint64_t> cases;
};

/// A kernel or device function before linking. It is entered at block 0.
struct Function {
  uint64_t address = 0;
  std::vector<Value> parameters;  ///< 32-bit registers.
  std::vector<Block> blocks;
  uint32_t frame_bytes = 0;  ///< The most that it adds to the stack pointer, alloca aside.
};

/// The type of each register. All functions of a kernel share one numbering.
class Registers {
 public:
  Value add(Type type) {
    types_.push_back(type);
    return (*this)[types_.size() - 1];
  }
  Value operator[](uint64_t number) const { return {number, types_[number], true}; }
  [[nodiscard]] size_t size() const { return types_.size(); }

 private:
  std::vector<Type> types_;
};

}  // namespace softwarp::ir
