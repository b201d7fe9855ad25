#include "ir/lane_op_visit.h"

// Compiled to LLVM bitcode, from which semantics.cpp takes the meaning of each operation.

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names of templates.
#define SOFTWARP_PAIR(narrow, wide)                                 \
  {reinterpret_cast<const void*>(&softwarp::ir::semantics::narrow), \
   reinterpret_cast<const void*>(&softwarp::ir::semantics::wide)},
#define SOFTWARP_INTEGER(name, function) SOFTWARP_PAIR(function<uint32_t>, function<uint64_t>)
#define SOFTWARP_FLOAT(name, function) SOFTWARP_PAIR(function<float>, function<double>)
#define SOFTWARP_FIXED(name, function) SOFTWARP_PAIR(function, function)
// NOLINTEND(bugprone-macro-parentheses)

/// By opcode, and then by whether the first operand has 64 bits.
extern "C" const void* const lane_ops[][2] = {SOFTWARP_INTEGER_OPS(
    SOFTWARP_INTEGER) SOFTWARP_FLOAT_OPS(SOFTWARP_FLOAT) SOFTWARP_FIXED_OPS(SOFTWARP_FIXED)};
