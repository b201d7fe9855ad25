#include "ir/lane_op.h"

#include <utility>

#include "ir/lane_op_visit.h"

namespace softwarp::ir {
namespace {

template <class T>
constexpr Type type_of() {
  if (std::is_same_v<T, bool>) return Type::Pred;
  return sizeof(T) == 8 ? Type::B64 : Type::B32;
}

template <class T>
T from_bits(uint64_t bits) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<T>(static_cast<semantics::Word<T>>(bits));
  } else {
    return static_cast<T>(bits);
  }
}

template <class T>
uint64_t to_bits(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<semantics::Word<T>>(value);
  } else {
    return value;
  }
}

template <auto Function, class... Operands>
uint64_t evaluate(uint64_t a, uint64_t b, uint64_t c) {
  const std::array bits{a, b, c};
  return [&]<size_t... Index>(std::index_sequence<Index...>) {
    return to_bits(semantics::canonical(Function(from_bits<Operands>(bits[Index])...)));
  }(std::index_sequence_for<Operands...>());
}

}  // namespace

LaneOpInfo lane_op_info(Op op, Type first) {
  return visit_lane_op(op, first, []<auto Function, class R, class... A>(R (*)(A...)) {
    return LaneOpInfo{
        .result = type_of<R>(),
        .operands = {type_of<A>()...},
        .arity = sizeof...(A),
        .uses_floats = (std::is_floating_point_v<R> || ... || std::is_floating_point_v<A>),
        .f32_result = std::is_same_v<R, float>,
        .f32_operands = {std::is_same_v<A, float>...},
        .evaluate = &evaluate<Function, A...>};
  });
}

}  // namespace softwarp::ir
