#pragma once

#include <llvm/ADT/BitVector.h>

#include <map>
#include <vector>

#include "engine/jit/compiler/outliner.h"

namespace softwarp::engine::jit {

/// The registers that are live from one basic block to another, in one region.
///
/// A vector that other regions need stays in its home, unless a loop uses it: loading all of a big
/// register tile at the region's start would only spill it again. The others are variables, which
/// LLVM promotes to SSA values.
class Registers {
 public:
  /// Emits into the preheader the loads of what all warps share. `homes` are those of a warp that
  /// runs the region.
  Registers(Context& context, const ir::Region& region, Value* homes);

  void begin_warp();
  /// Stores the variables that the region has changed and other regions need.
  void end_warp();
  /// Stores the variables that are live into a block.
  void save_for(ir::BlockId id);

  void begin_block(bool is_loop_header);
  /// The register's value at the start of the block.
  Node* read(Graph& graph, uint32_t number);
  /// Writes the last value of each register that the block has assigned, in the order given.
  void commit(Graph& graph, Outliner& outliner, ir::BlockId id,
              llvm::ArrayRef<std::pair<uint32_t, Node*>> values);

  /// The variables that any lane needs while lanes are at these blocks.
  [[nodiscard]] llvm::BitVector live_at(const ir::IdSet& blocks);
  /// Says that no lane needs these variables, so that LLVM keeps nothing for them.
  void discard(const llvm::BitVector& variables);

 private:
  struct Variable {
    uint32_t number;
    llvm::AllocaInst* value;
    llvm::AllocaInst* holds;  ///< For a guessed shape.
    Value* shared = nullptr;  ///< The base that all warps have at the region's start.
    bool is_live_in = false;
    uint32_t writes = 0;
  };

  [[nodiscard]] llvm::Type* stored_type(uint32_t number) const;
  [[nodiscard]] Variable* find(uint32_t number);
  Value* load_home(llvm::Type* type, Value* homes, uint32_t offset);
  void store_home(Value* value, uint32_t offset);
  void save(const Variable& variable);
  Node* rematerialise(Graph& graph, uint32_t number);
  Node* undefined(Graph& graph, const ir::Shape& shape);
  void write_varying(Graph& graph, ir::BlockId id, uint32_t number, Node* node);

  Context& c_;
  std::vector<Variable> variables_;
  llvm::DenseMap<uint32_t, uint32_t> index_;
  std::map<ir::BlockId, llvm::BitVector> live_;
  /// The registers whose bases are in the preheader, with the shapes that they have here.
  llvm::DenseMap<uint32_t, std::pair<Value*, ir::Shape>> hoisted_;
  llvm::DenseMap<uint32_t, Node*> read_;
  llvm::DenseMap<uint32_t, Node*> rematerialised_;
};

}  // namespace softwarp::engine::jit
