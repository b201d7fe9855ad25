#pragma once

#include <bit>
#include <cstdint>
#include <cstdlib>
#include <type_traits>

#include "ir/opcode.h"
#include "ir/semantics/atomic.h"
#include "ir/semantics/convert.h"
#include "ir/semantics/floating.h"
#include "ir/semantics/integer.h"
#include "ir/value.h"

namespace softwarp::ir {

/// Calls `visitor.operator()<F>(F)` with the function F that defines a lane-wise operation. The
/// argument is there to deduce F's types from.
template <class Visitor>
auto visit_lane_op(Op op, Type first, Visitor visitor) {
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names of templates.
#define SOFTWARP_VISIT(function) \
  visitor.template operator()<&semantics::function>(&semantics::function)
#define SOFTWARP_VISIT_INTEGER(name, function)                     \
  case Op::name:                                                   \
    return first == Type::B64 ? SOFTWARP_VISIT(function<uint64_t>) \
                              : SOFTWARP_VISIT(function<uint32_t>);
#define SOFTWARP_VISIT_FLOAT(name, function) \
  case Op::name:                             \
    return first == Type::B64 ? SOFTWARP_VISIT(function<double>) : SOFTWARP_VISIT(function<float>);
#define SOFTWARP_VISIT_FIXED(name, function) \
  case Op::name: return SOFTWARP_VISIT(function);
  // NOLINTEND(bugprone-macro-parentheses)

  switch (op) {
    SOFTWARP_INTEGER_OPS(SOFTWARP_VISIT_INTEGER)
    SOFTWARP_FLOAT_OPS(SOFTWARP_VISIT_FLOAT)
    SOFTWARP_FIXED_OPS(SOFTWARP_VISIT_FIXED)
    default: std::abort();
  }

#undef SOFTWARP_VISIT_FIXED
#undef SOFTWARP_VISIT_FLOAT
#undef SOFTWARP_VISIT_INTEGER
#undef SOFTWARP_VISIT
}

}  // namespace softwarp::ir
