#pragma once

#include <llvm/IR/IRBuilder.h>

#include <map>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "ir/opcode.h"
#include "ir/value.h"

namespace softwarp::engine::jit {

/// Generated from lane_ops.cpp.
std::string_view lane_ops_bitcode();

/// The functions of ir/semantics/, as LLVM code that can be widened to any number of lanes.
class Semantics {
 public:
  explicit Semantics(llvm::LLVMContext& context);
  ~Semantics();

  /// False if the function has a loop, a call or a table.
  [[nodiscard]] bool can_emit(ir::Op op, ir::Type first) const;
  /// The operands are all scalars or all vectors, of integers whatever their bits mean.
  llvm::Value* emit(llvm::IRBuilderBase& builder, ir::Op op,
                    llvm::ArrayRef<llvm::Value*> operands) const;

 private:
  /// The function's blocks in topological order, or none if it cannot be widened.
  [[nodiscard]] const std::vector<llvm::BasicBlock*>& blocks(ir::Op op, bool wide) const;

  std::unique_ptr<llvm::Module> module_;
  mutable std::map<std::pair<ir::Op, bool>, std::vector<llvm::BasicBlock*>> blocks_;
};

}  // namespace softwarp::engine::jit
