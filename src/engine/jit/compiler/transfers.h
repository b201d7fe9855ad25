#pragma once

#include "engine/jit/compiler/addressing.h"

/// The accesses themselves, once they are known to be valid. Each lane moves a unit of 1, 2 or 4
/// neighbouring elements. Data is a vector for each element, at the width that it has in memory.
namespace softwarp::engine::jit {

Values emit_load(Context& c, const Placement& placement, uint32_t element_bytes, uint32_t count);
/// For a placement without a pattern.
Values emit_gather(Context& c, const Placement& placement, uint32_t element_bytes, uint32_t count);
/// Loads one element, which all active lanes share, as a scalar.
Value* emit_uniform_load(Context& c, const Placement& placement, uint32_t element_bytes);
/// Takes scalars for data that is uniform. Inactive lanes' global memory is never written, not even
/// with its old value: other host threads may own it. Of lanes that write one address the highest
/// wins, as in the interpreter.
void emit_store(Context& c, const Placement& placement, Values data);
/// Returns the old values.
Value* emit_atomic(Context& c, const ir::Instruction& atomic, const Placement& placement,
                   const Values& data);

/// A unit in local memory, whose words lie a row apart.
Values emit_local_load(Context& c, const Placement& placement, uint32_t element_bytes,
                       uint32_t count);
void emit_local_store(Context& c, const Placement& placement, Values data);

// Helpers for the above.

/// The pointer that all active lanes have, if the pattern says so; else null.
Value* common_pointer(Context& c, const Placement& placement);
/// A vector of pointers, in the form in which a CPU's gathers and scatters take them.
Value* lane_pointers(Context& c, const Placement& placement);
/// An address that the analysis calls varying is often contiguous in each row of the thread block.
struct Rows {
  uint32_t length;
  Value* are_contiguous =
      nullptr;  ///< If the target cannot mask the elements, all lanes are active too.
  Values pointers{};
};
std::optional<Rows> find_rows(Context& c, const Placement& placement, uint32_t element_bytes);
/// Transposes the 4 x 4 words in each 16 bytes of four vectors.
Values transpose_quads(Context& c, const Values& rows);
/// Loads four words from `pointer(lane)`, for `count` lanes, and returns a vector for each word.
Values load_quads(Context& c, Memory memory, uint32_t count,
                  llvm::function_ref<Value*(uint32_t)> pointer);
/// Joins narrow elements into words, or into one element of two bytes.
Values pack_words(Context& c, const Values& elements);
Values unpack_words(Context& c, const Values& words, uint32_t element_bytes);

}  // namespace softwarp::engine::jit
