#pragma once

#include <llvm/IR/IRBuilder.h>

#include <cstdint>
#include <memory>
#include <string>

#include "engine/jit/request.h"

namespace softwarp::engine::jit {

class Context;

/// All that the compiler knows of the CPU's architecture. Everything else is portable LLVM IR.
class Target {
 public:
  /// The target for a request, on the architecture that the compiler was built for.
  static std::unique_ptr<Target> create(const Request& request);

  struct Traits {
    std::string cpu;       ///< As LLVM names it.
    std::string features;  ///< The same.
    uint32_t vector_bytes;
    uint32_t vector_registers;
    /// The smallest element that a load or a store under a mask can have.
    uint32_t least_masked_bytes;
    /// Whether masks have registers of their own, and cost an instruction nothing.
    bool has_predication;
    bool has_scatter;
    /// Whether one instruction picks any words of two vectors.
    bool has_wide_shuffles;
  };

  explicit Target(Traits of_cpu) : traits(std::move(of_cpu)) {}
  virtual ~Target() = default;

  // These take and give vectors of 32 lanes.

  /// x[0] * x[1] + x[2], in f32 or f64.
  virtual llvm::Value* rounded_fma(Context& c, llvm::ArrayRef<llvm::Value*> x,
                                   ir::Rounding rounding) const = 0;
  /// Lane i gets values[sources[i] % 32].
  virtual llvm::Value* permute(Context& c, llvm::Value* values, llvm::Value* sources) const = 0;
  /// Each word gets the sum of the products of its two signed halves in `a` and in `b`.
  virtual llvm::Value* multiply_pairs(Context& c, llvm::Value* a, llvm::Value* b) const = 0;
  /// Each half gets the sum of the products of its two bytes: below 128 in `a`, and signed in `b`.
  virtual llvm::Value* multiply_bytes(Context& c, llvm::Value* a, llvm::Value* b) const = 0;

  /// Waits for some tens of cycles.
  virtual void pause(Context& c) const = 0;

  /// Rewrites optimised code that LLVM would translate badly.
  virtual void prepare(llvm::Function& function) const = 0;
  /// Applies an ELF relocation to the code at `place`, which is `distance` bytes before the symbol.
  /// False if it is of a type that position-independent code cannot have.
  virtual bool relocate(uint64_t type, char* place, int64_t distance) const = 0;

  const Traits traits;
};

}  // namespace softwarp::engine::jit
